# shellcheck shell=bash
# Sourced by the other scripts: installing packages, and building.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${MONTEGRAD_BUILD_DIR:-$root/build}

declare -A packages=(
  [build]="g++ cmake ninja-build libhwy-dev libxbyak-dev libfmt-dev libxxhash-dev libboost-dev libeigen3-dev nlohmann-json3-dev libgtest-dev libbenchmark-dev libzstd-dev"
  [mpi]="libopenmpi-dev openmpi-bin"
  [packaging]="git file dpkg-dev"
  [clang]="clang-22 libomp-22-dev libclang-rt-22-dev"
  [lint]="clang-format-22 clang-tidy-22 libomp-22-dev shellcheck git python3-venv"
  [python]="python3-venv python3-dev"
)

# need GROUP...: installs what is missing of these groups of packages. Without apt it names them, and goes on.
need() {
  local group package wanted=() missing=() as_root=()
  for group; do read -ra wanted <<<"${wanted[*]} ${packages[$group]}"; done
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt. If the next steps fail, install its equivalents of: ${wanted[*]}" >&2
    return
  fi
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq || true # one broken source need not stop the install
  if ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null; then
    echo "Could not install them. They are in Debian 12. As root, run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
}

# need_python FOLDER PIP_ARGUMENT...: a virtual environment with these packages.
need_python() {
  [[ -x $1/bin/pip ]] || python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
}

# configure [CMAKE_ARGUMENT...]
# shellcheck disable=SC2120 # only other scripts pass it options
configure() {
  if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  cmake -S "$root" -B "$build" --log-level=WARNING "$@" >/dev/null
}

# configure_with_python [CMAKE_ARGUMENT...]: the same, with the Python package and what its tests need.
configure_with_python() {
  need python
  need_python "$root/.venv-python" -r "$root/tests/python/requirements.txt"
  configure -DMONTEGRAD_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$root/.venv-python/bin/python" "$@"
}

# Configures the build with CUDA, or says what is missing.
require_toolkit() {
  configure
  if grep -q '^MONTEGRAD_WITH_CUDA:.*=ON' "$build/CMakeCache.txt"; then return; fi
  echo "This needs the CUDA toolkit, 12.8 or later. Put its nvcc on the PATH, and leave MONTEGRAD_CUDA on." >&2
  exit 1
}

# compile TARGET...
compile() {
  cmake --build "$build" --parallel "$(nproc)" --target "$@"
}
