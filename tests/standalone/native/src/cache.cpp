// A cache that never drops an entry.

#include <cstddef>
#include <forward_list>
#include <string>

extern "C" void cache_remember(std::size_t bytes) {
    static auto *entries = new std::forward_list<std::string>;
    entries->emplace_front(bytes, 'x');
}
