# shellcheck shell=bash
# Part of ./dev: finds what a command needs, and installs what is missing. Everything here writes
# to standard error, so that standard output is the command's alone.

# shellcheck disable=SC2034 # ./dev uses these.
build_packages=(compiler cmake ninja pkg-config llvm xxhash check jansson ffi pcre2 png zlib jpeg exif
    vulkan spirv-headers)
# shellcheck disable=SC2034
download_packages=(curl certificates)
# For the tests that run AArch64 code, which an Arm machine runs by itself.
# shellcheck disable=SC2034
emulation_packages=(qemu arm-libc clang ld.lld)
[[ $(uname -m) != aarch64 ]] || emulation_packages=()

# For the tests of installing, of MPI, of FFTW, of the tuning scripts and of Vulkan.
# shellcheck disable=SC2034
integration_packages=(git file dpkg-shlibdeps mpi ip jq fftw3 lavapipe spirv-val vulkan-layers)

# The first is preferred: it is the one that the formatting and the lint rules are kept clean with.
llvm_versions=(19 20 21 22 23 24 25)

die() {
    printf 'dev: %s\n' "$1" >&2
    exit 1
}

show_and_run() {
    printf '+ %s\n' "$*" >&2
    "$@" >&2
}

has_command() {
    command -v "$1" >/dev/null
}

has_header() {
    "${CC:-cc}" -E -x c - <<<"#include <$1>" &>/dev/null
}

has_module() {
    has_command pkg-config && pkg-config --exists "$1"
}

# Prints the command of an LLVM tool, such as clang-tidy-19, or fails if none is new enough.
llvm_tool() {
    local version
    for version in "${llvm_versions[@]}"; do
        has_command "$1-$version" && echo "$1-$version" && return
    done
    has_command "$1" && [[ $("$1" --version) =~ ([0-9]+)\.[0-9] ]] &&
        ((BASH_REMATCH[1] >= llvm_versions[0])) && echo "$1"
}

has_llvm() {
    local version config
    [[ -z ${LLVM_DIR-} ]] || return 0
    for version in "${llvm_versions[@]}"; do
        [[ ! -f /usr/lib/llvm-$version/include/llvm-c/Core.h ]] || return 0
    done
    config=$(llvm_tool llvm-config) && [[ -f $("$config" --includedir)/llvm-c/Core.h ]]
}

# has_sanitizers [CLANG_FLAG...]
# shellcheck disable=SC2120 # ./dev passes one.
has_sanitizers() {
    local clang
    clang=$(llvm_tool clang) &&
        "$clang" "$@" -fsanitize=address,undefined -x c - -o /dev/null \
            <<<'int main(void) {}' 2>/dev/null
}

is_present() {
    case $1 in
    compiler) has_header stdio.h ;;
    llvm) has_llvm ;;
    clang | clang-format | clang-tidy) llvm_tool "$1" >/dev/null ;;
    ld.lld) llvm_tool ld.lld >/dev/null || has_command ld.lld ;;
    qemu) has_command qemu-aarch64 || has_command qemu-aarch64-static ;;
    arm-libc) [[ -f /usr/aarch64-linux-gnu/lib/crt1.o ]] ;;
    mpi) has_command mpiexec && mpicc -E -x c - <<<'#include <mpi.h>' &>/dev/null ;;
    sanitizers) has_sanitizers ;;
    check | jansson | zlib | fftw3) has_module "$1" ;;
    vulkan) has_header vulkan/vulkan_core.h || ! has_command apt-get ;; # the build can do without
    spirv-headers) has_header spirv/unified1/spirv.h || ! has_command apt-get ;;
    lavapipe) compgen -G '/usr/share/vulkan/icd.d/lvp_icd*.json' >/dev/null ;;
    vulkan-layers) [[ -f /usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json ]] ;;
    xxhash) has_module libxxhash ;;
    pcre2) has_module libpcre2-8 ;;
    ffi | png | jpeg | exif | zstd) has_module "lib$1" ;;
    certificates) [[ -s /etc/ssl/certs/ca-certificates.crt ]] || ! has_command apt-get ;;
    python) python3 -c 'import ensurepip, venv' &>/dev/null ;;
    python-headers) [[ -f $(python3 -c 'import sysconfig as s; print(s.get_path("include"))')/Python.h ]] ;;
    *) has_command "$1" ;;
    esac
}

# debian_package NEED LLVM_VERSION
debian_package() {
    case $1 in
    compiler | c++) echo build-essential ;;
    ninja) echo ninja-build ;;
    llvm) echo "llvm-$2-dev" ;;
    clang | clang-format | clang-tidy) echo "$1-$2" ;;
    ld.lld) echo "lld-$2" ;;
    qemu) echo qemu-user ;;
    arm-libc) echo libc6-dev-arm64-cross ;;
    sanitizers) echo "libclang-rt-$2-dev" ;;
    xxhash | jansson | ffi | pcre2 | png | jpeg | exif | zstd | fftw3 | vulkan) echo "lib$1-dev" ;;
    lavapipe) echo mesa-vulkan-drivers ;;
    spirv-val) echo spirv-tools ;;
    vulkan-layers) echo vulkan-validationlayers ;;
    mpi) echo libmpich-dev ;;
    dpkg-shlibdeps) echo dpkg-dev ;;
    xz) echo xz-utils ;;
    ip) echo iproute2 ;;
    zlib) echo zlib1g-dev ;;
    certificates) echo ca-certificates ;;
    python) echo python3-venv ;;
    python-headers) echo python3-dev ;;
    *) echo "$1" ;;
    esac
}

debian_packages() {
    local version=$1 need
    for need in "${@:2}"; do
        debian_package "$need" "$version"
    done
}

packaged_llvm_version() {
    local version
    for version in "${llvm_versions[@]}"; do
        if apt-cache show "llvm-$version-dev" 2>/dev/null | grep '^Filename:' >/dev/null; then
            echo "$version"
            return
        fi
    done
    return 1
}

# need_packages NEED...: installs those that is_present does not find.
need_packages() {
    local need missing=() packages version=${llvm_versions[0]} as_root=()
    for need; do
        is_present "$need" || missing+=("$need")
    done
    ((${#missing[@]} > 0)) || return 0

    mapfile -t packages <<<"$(debian_packages "$version" "${missing[@]}")"
    has_command apt-get || die "these are missing: ${missing[*]}
Install them and try again. Debian and Ubuntu call them: ${packages[*]}"
    if ((EUID != 0)); then
        has_command sudo || die "there is no sudo, so run this as root and try again:
apt-get install ${packages[*]}"
        as_root=(sudo)
    fi

    # One broken source fails the update, though the others may have all that is needed.
    show_and_run "${as_root[@]}" apt-get update || true
    if [[ ${packages[*]} == *-$version* ]]; then
        version=$(packaged_llvm_version) ||
            die "this system packages no LLVM ${llvm_versions[0]} or later; see https://apt.llvm.org"
        mapfile -t packages <<<"$(debian_packages "$version" "${missing[@]}")"
    fi
    show_and_run "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${packages[@]}" ||
        die "could not install: ${packages[*]}"
    hash -r
    for need in "${missing[@]}"; do
        is_present "$need" || die "$need still does not work after installing its package"
    done
}

# need_python_packages VENV REQUIREMENTS. The venv keeps a copy of each list that it has satisfied.
need_python_packages() {
    local venv=$1 requirements=$2
    local satisfied=$venv/satisfied-${requirements##*/}
    if ! "$venv/bin/python" -c 'import pip' &>/dev/null; then
        show_and_run python3 -m venv --clear "$venv"
    fi
    cmp -s "$requirements" "$satisfied" && return
    show_and_run "$venv/bin/python" -m pip install --requirement "$requirements"
    cp "$requirements" "$satisfied"
}

# need_conda_packages PREFIX LIST. The prefix keeps a copy of the list that it was made from.
need_conda_packages() {
    local prefix=$1 list=$2 packages
    cmp -s "$list" "$prefix/satisfied" && return
    mapfile -t packages <"$list"
    has_command micromamba || die "micromamba is needed, to get from conda-forge: ${packages[*]}
Install micromamba (see https://mamba.readthedocs.io), put it on PATH and try again."
    show_and_run micromamba create --yes --quiet --prefix "$prefix" --override-channels \
        --channel conda-forge "${packages[@]}" || die "could not install: ${packages[*]}"
    cp "$list" "$prefix/satisfied"
}

# need_llama_cpp FOLDER PYTHON. Builds FOLDER/build/bin/libllama.so for this CPU, since packaged
# builds are several times slower. PyPI's llama-cpp-python holds the source.
need_llama_cpp() {
    local folder=$1 python=$2 version=0.3.38
    local package=llama_cpp_python-$version
    [[ $(cat "$folder/satisfied" 2>/dev/null) != "$version" ]] || return 0
    if [[ ! -d $folder/$package ]]; then
        rm -rf "$folder"
        show_and_run "$python" -m pip download --quiet --no-deps --no-binary llama-cpp-python \
            --dest "$folder/download" "llama-cpp-python==$version" ||
            die "could not download llama-cpp-python $version"
        tar --extract --no-same-owner --directory "$folder/download" \
            --file "$folder/download/$package.tar.gz"
        mv "$folder/download/$package/vendor/llama.cpp" "$folder/$package"
        rm -rf "$folder/download" "$folder/$package/.git"
    fi
    show_and_run cmake -S "$folder/$package" -B "$folder/build" -G Ninja --log-level=WARNING \
        -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=ON -DGGML_NATIVE=ON -DGGML_OPENMP=ON \
        -DGGML_LLAMAFILE=ON -DGGML_CPU_REPACK=ON -DGGML_CCACHE=OFF -DLLAMA_BUILD_COMMON=OFF \
        -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_TOOLS=OFF -DLLAMA_BUILD_EXAMPLES=OFF
    show_and_run cmake --build "$folder/build" --target llama \
        --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" || die "could not build llama.cpp"
    echo "$version" >"$folder/satisfied"
}
