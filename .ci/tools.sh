# Installs what the checks need, on Debian.

# need PROGRAM PACKAGE...: installs the packages unless the program is there.
need() {
    command -v "$1" >/dev/null && return
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${@:2}" >/dev/null
}

# python_tools NAME REQUIREMENTS: makes the environment target/NAME. conda-forge's PyTorch is a download of 100 MB and
# PyPI's of gigabytes, so without micromamba it has none, and pytest says what it skips.
python_tools() {
    if [ -x "target/$1/bin/python" ]; then
        true
    elif command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$PWD/target/$1" --channel conda-forge python=3.12 pip 'pytorch=*=cpu_generic*'
    else
        python3 -m venv "target/$1"
    fi
    "target/$1/bin/pip" install --quiet --disable-pip-version-check -r "$2"
}
