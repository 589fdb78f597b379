/* Calls back from a frame that is both realigned and of variable size. */
void NAME(void (*callback)(void), unsigned length) {
    _Alignas(128) volatile char aligned[128];
    volatile char variable[length + 1];
    aligned[0] = variable[length] = 1;
    callback();
    aligned[1] = variable[length] + aligned[0];
}
