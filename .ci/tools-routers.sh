#!/usr/bin/env bash
# The routes in axum's and actix-web's own routers, on loopback: read by the command and by
# `go tool pprof`, through nginx with TLS and a token, and from a stripped build.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

need_packages binutils bsdutils curl nginx-light openssl
need_go
cargo build --locked --features cli,http,tracing --example service --bin heapsift
cargo build --locked --manifest-path tests/standalone/Cargo.toml --target-dir target/linked --package heapsift-actix --profile lines
built=${CARGO_TARGET_DIR:-$PWD/target}/debug on_actix=$PWD/target/linked/lines/heapsift-actix
heapsift=$built/heapsift
line=$(grep -n 'vec!' tests/standalone/actix/src/main.rs | cut -d: -f1)
work=$(mktemp -d)
trap 'kill -9 $(jobs -p) 2>/dev/null || true; wait 2>/dev/null; rm -rf "$work"' EXIT
export PPROF_TMPDIR=$work
cd "$work"

# Runs a service, and sets `url` to its address.
start() {
    : >url
    HEAPSIFT_HOLDERS=ask HEAPSIFT_OUT=none "$1" 127.0.0.1:0 >url &
    wait_until test -s url
    url=$(cat url)
}

# Fails unless the command's output has the text.
says() {
    "${@:2}" >output 2>&1 || true
    grep -qF -- "$1" output || fail "no \"$1\" from ${*:2}: $(cat output)"
}

has_grown() {
    "$heapsift" report "$1?holders=0" | grep -A1 '^Kept growing' | grep -q '::encode'
}

# Shows `top` on a terminal until it has the leak's row, and then quits it.
top_until_leak() {
    : >screen
    { wait_until grep -q '::encode' screen && printf q; } |
        TERM=xterm script -qefc "stty rows 40 cols 120; $heapsift top $*" screen
}

start "$built/examples/service"
curl -sS --rate 30/s -H 'x-tenant: t1234' "$url/upload?[1-9000]" >/dev/null &
axum=$url/debug/heap
start "$on_actix"
actix=$url/debug/heap

for routes in "$axum" "$actix"; do
    wait_until has_grown "$routes"
    says 'held by' "$heapsift" report "$routes"
    says '::encode' top_until_leak "$routes"
    says '::encode' go tool pprof -top -cum "$routes/debug/pprof/heap"
    says '</html>' curl -sSf "$routes/"
done
says '</html>' curl -sSf "$axum"
says 'in 1 of 2 replicas' "$heapsift" report "$axum" "$actix"
says 'Replicas' top_until_leak "$axum" "$actix"

# A certificate of a private issuer, as services have.
key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1)
openssl req -x509 "${key[@]}" -subj /CN=issuer -keyout issuer.key -out issuer.pem 2>/dev/null
openssl req -x509 "${key[@]}" -subj /CN=service -keyout service.key -out service.pem -CA issuer.pem -CAkey issuer.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE 2>/dev/null
# nginx can't pick a port, so it takes that of a service that has ended.
start "$built/examples/service"
kill -9 $!
wait $! 2>/dev/null || true
secure=${url/http/https}/debug/heap
cat >nginx.conf <<END
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; proxy_buffering off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen ${url#http://} ssl; ssl_certificate service.pem; ssl_certificate_key service.key;
        if (\$http_authorization != "Bearer s3cret") { return 401; }
        location / { proxy_pass ${axum%/debug/heap}; }
    }
}
END
/usr/sbin/nginx -p "$work" -c nginx.conf -e stderr &
wait_until curl -s --cacert issuer.pem "$secure"
token=(--header 'Authorization: Bearer s3cret')
says 'not trusted; give its issuer' "$heapsift" report "$secure" "${token[@]}"
says '401 Unauthorized; give valid credentials' "$heapsift" report "$secure" --ca-cert issuer.pem
says 'service::encode' "$heapsift" report "$secure" --ca-cert issuer.pem "${token[@]}"
says 'service::encode' env SSL_CERT_FILE=issuer.pem "$heapsift" report "$secure" "${token[@]}"

objcopy --only-keep-debug "$on_actix" service.debug
strip -o stripped "$on_actix"
start ./stripped
profile=$url/debug/heap/debug/pprof/heap
says '[stripped]' go tool pprof -top "$profile"
says "actix/src/main.rs:$line" go tool pprof -top -cum -lines service.debug "$profile"
grep -qE " encode .*main.rs:$line" output || fail "pprof doesn't name the function: $(cat output)"
echo "routers: 18 passed, 0 failed"
