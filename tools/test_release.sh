#!/usr/bin/env bash
# Tests what `make wheel` left in dist/, in fresh environments outside the checkout.
#   installs  the wheel on each Python from 3.11, with the oldest NumPy and SciPy, and from git
#   clang     the sdist under clang, with warnings as errors
#   checked   the sdist with bounds checks, AddressSanitizer and UBSan
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
wheel=$(echo "$checkout"/dist/*.whl)
sdist=$(echo "$checkout"/dist/*.tar.gz)
python=$("${PYTHON:-python3}" -c 'import sys; print(sys.executable)')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fresh() {  # a Python, then what pip is to install
    echo "== $("$1" --version): ${*:2}"
    "$1" -m venv --clear env
    env/bin/python -m pip install --quiet --no-cache-dir --disable-pip-version-check "${@:2}"
}

main_job() {
    env/bin/python "$checkout/examples/demo.py"
    env/bin/python "$checkout/examples/standard_study.py"
}

suite() {
    env/bin/python -m pytest -q -p no:cacheprovider "$checkout/tests" "$@"
}

pythons() {  # one of each version from 3.11 on, from the PATH and from pyenv
    local candidate
    for candidate in "$python" $(compgen -c python3. | grep -E '^python3\.[0-9]+$') \
        "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.*/bin/python; do
        "$candidate" -c 'import ensurepip, sys, sysconfig
if sys.version_info >= (3, 11) and not sysconfig.get_config_var("Py_GIL_DISABLED"):
    print(sys.version_info.minor, sys.executable)' 2>/dev/null || true
    done | sort --stable --numeric-sort --unique | cut -d' ' -f2-
}

case $1 in
installs)
    mapfile -t found < <(pythons)
    for each in "${found[@]}"; do
        fresh "$each" --only-binary :all: "$wheel"
        main_job
        env/bin/python -m pip install --quiet --disable-pip-version-check "${wheel}[test]"
        suite
    done
    mapfile -t oldest < <("$python" -c 'import sys, tomllib
for line in tomllib.load(open(sys.argv[1], "rb"))["project"]["dependencies"]:
    print(line.replace(">=", "=="))' "$checkout/pyproject.toml")
    fresh "${found[0]}" "${wheel}[test]" "${oldest[@]}"
    suite
    fresh "$python" "git+file://$checkout"
    main_job
    ;;
clang)
    CC=clang LDSHARED="clang -shared" CFLAGS="-Wall -Werror" fresh "$python" "${sdist}[test]"
    suite
    ;;
checked)
    sanitize="-fsanitize=address,undefined,float-cast-overflow,bounds-strict -fno-sanitize-recover=all"
    CC=gcc FASTEM_BOUNDS_CHECKS=1 CFLAGS=$sanitize fresh "$python" "${sdist}[test]"
    # Python itself is not instrumented: it needs the run times first, and it leaks at exit.
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
        suite --capture=sys -m "not measures_memory"
    ;;
*)
    echo "usage: $0 installs | clang | checked" >&2
    exit 2
    ;;
esac
