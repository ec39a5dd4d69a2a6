#!/bin/bash
# Builds for 64-bit Arm and runs under qemu, and type-checks for macOS and Windows. Needs a cargo with those three standard
# libraries, and Debian's qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross. Usage: arm.sh MOONBAYES, built for x86-64
set -euo pipefail
native=$(realpath "$1")
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=$PWD/target/arm QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64
arm=(--locked --release --target aarch64-unknown-linux-gnu)
emulated=$CARGO_TARGET_DIR/aarch64-unknown-linux-gnu/release/moonbayes

cargo build "${arm[@]}"
# Under an emulator no timing can show it, so see that the kernel's multiply-adds take four lanes at once.
aarch64-linux-gnu-objdump --disassemble --demangle "$emulated" |
    awk '/>:$/ { kernel = /dispatch::neon/ } kernel && /fmla\tv[0-9]+\.4s/ { wide++ } kernel && /fmadd\ts/ { narrow++ }
        END { print wide + 0, "vector and", narrow + 0, "scalar multiply-adds in the kernel"; exit !(wide > 100 && wide > 10 * narrow) }'

# An LLC by HMC needs no check against HMC, which is most of an emulated study.
hmc="--set llc.sampler=hmc --set llc.steps=64 --set llc.burn_in=32"
for flags in "--set smc.coldest=100" "$hmc --data iris3 --set network.activation=tanh" \
    "$hmc --set network.activation=gelu --set sgd.temperature=0.01"; do
    study="--config quick --seeds 20 --epochs 20 --set data.n=48 --set smc.particles=16 --set llc.chains=2 $flags"
    "$native" study "$scratch/x86" $study >/dev/null 2>&1
    qemu-aarch64 "$emulated" study "$scratch/arm" $study >/dev/null 2>&1
    diff -r --exclude cache "$scratch"/{x86,arm}/store
    cmp "$scratch"/{x86,arm}/summary.json
    rm -r "$scratch"/{x86,arm}
done
cargo test "${arm[@]}" --package moonbayes-core --lib engine::

cargo clippy --locked --target aarch64-apple-darwin --target x86_64-pc-windows-msvc -- -D warnings
echo "Arm gave the same bits as x86-64."
