#!/usr/bin/env bash
# install_test.sh NAME runs test_NAME, which uses libsched as a stranger would, in a folder of its
# own. CMakeLists.txt sets the variables in capitals.
# shellcheck disable=SC2317 # The tests are called by name.

set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$SOURCE/tests/install/outside" .

prefix="$scratch/moved here"
libraries=$prefix/$LIBDIR
export SCHED_CACHE_DIR='' LC_ALL=C
unset LD_LIBRARY_PATH

fail() {
    echo "FAILED: $1" >&2
    exit 1
}

need() {
    local command
    for command; do
        command -v "$command" >/dev/null || { echo "skipped: no $command" && exit 77; }
    done
}

# Every test moves the tree before it uses it.
install_tree() {
    "$CMAKE" --install "$BUILD" --prefix "$scratch/installed" "$@" >/dev/null
    mv "$scratch/installed" "$prefix"
}

# build_outside CMAKE_ARGUMENT...
build_outside() {
    "$CMAKE" -S outside -B build "$@"
    "$CMAKE" --build build --parallel 2
    "$CTEST" --test-dir build --output-on-failure --no-tests=error
}

# expect_loads PROGRAM NAMES: of our libraries and LLVM's, sorted and on one line.
expect_loads() {
    local loaded
    loaded=$(ldd "$1" | awk '$1 ~ /^lib(sched|LLVM)/ { sub(/[.-].*/, "", $1); print $1 }' | sort | xargs)
    [[ $loaded == "$2" ]] || fail "$1 loads '$loaded', and should load '$2'"
}

# expect_refusal TEXT COMMAND...
expect_refusal() {
    local output
    if output=$("${@:2}" 2>&1); then
        fail "this should have been refused: ${*:2}"
    fi
    [[ $(tr -s '\n ' ' ' <<<"$output") == *"$1"* ]] || fail "no '$1' in: $output"
}

# exported FILE [NM_FLAG]
exported() {
    nm --defined-only --extern-only --format=just-symbols "$@" | sort
}

test_tree() {
    install_tree
    diff -r "$SOURCE/include" "$prefix/include"
    local name shared
    for name in libsched libsched_runtime; do
        shared=$libraries/$name.so
        [[ $(readlink -f "$shared") == */$name.so.$VERSION ]] || fail "$name has no version"
        [[ $(readelf -d "$shared") == *"soname: [$name.so.0]"* ]] || fail "$name has no soname"
        exported --dynamic "$shared" >symbols
        grep -qx sch_run symbols || fail "$name lacks sch_run"
        ! grep -v '^sch_' symbols || fail "$name exports those too"
        exported "$libraries/$name.a" | diff symbols - || fail "$name.a exports other symbols"
    done
    ! grep -rF -e "$SOURCE" -e "$BUILD" -e "$scratch" "$libraries"/{cmake,pkgconfig} ||
        fail "those name a folder that may be gone"

    [[ $(ldd "$prefix/bin/schedc") == *"libsched.so.0 => $prefix/"* ]] ||
        fail "schedc does not load the libsched beside it"
    "$prefix/bin/schedc" show "$SOURCE"/examples/blur/blur.{algo,sched} --as asm >blur.s
    [[ -s blur.s ]] || fail "schedc showed nothing"
}

test_find_package() {
    install_tree
    build_outside -DCMAKE_PREFIX_PATH="$prefix" -DCOMPONENTS='compiler;schedc' \
        -DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON
    expect_loads build/just_in_time_sched 'libLLVM libsched'
    expect_loads build/just_in_time_static libLLVM
    expect_loads build/ahead_of_time_runtime libsched_runtime
    expect_loads build/ahead_of_time_runtime_static ''
}

# link_with_pkg_config MODULE CC_ARGUMENT...: as the programs `shared` and `static`, which it runs.
link_with_pkg_config() {
    local module=$1 library=${1/-/_} flags
    [[ $(pkg-config --modversion "$module") == "$VERSION" ]] || fail "$module has another version"
    eval "flags=($(pkg-config --cflags --libs "$module"))"
    "$CC" "${@:2}" "${flags[@]}" -Wl,-rpath,"$libraries" -o shared
    eval "flags=($(pkg-config --static --cflags --libs "$module"))"
    "$CC" "${@:2}" "${flags[@]/#-l$library/-l:lib$library.a}" -o static
    ./shared
    ./static
}

test_pkg_config() {
    install_tree
    export PKG_CONFIG_PATH=$libraries/pkgconfig
    link_with_pkg_config sched outside/just_in_time.c
    expect_loads shared 'libLLVM libsched'
    expect_loads static libLLVM

    "$prefix/bin/schedc" compile outside/scale.{algo,sched} -o scale
    link_with_pkg_config sched-runtime -include scale.h outside/ahead_of_time.c scale.o
    expect_loads shared libsched_runtime
    expect_loads static ''
}

# Builds and installs it with no LLVM, and takes schedc from elsewhere, as a cross build would.
test_runtime_alone() {
    "$CMAKE" -S "$SOURCE" -B runtime -DSCHED_BUILD_COMPILER=OFF -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_INSTALL_LIBDIR="$LIBDIR" -DCMAKE_DISABLE_FIND_PACKAGE_{LLVM,PkgConfig}=ON
    "$CMAKE" --build runtime --parallel 2
    "$CMAKE" --install runtime --prefix "$scratch/built"
    install_tree --component runtime
    diff <(cd built && find . ! -name '*-targets-*' | sort) \
        <(cd "$prefix" && find . ! -name '*-targets-*' | sort) ||
        fail "a build of the runtime and the component of that name have different files"

    local flags=(-DCMAKE_PREFIX_PATH="$scratch/built" -DSCHED_SCHEDC="$BUILD/bin/schedc"
        -DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON)
    build_outside "${flags[@]}" -DCOMPONENTS=runtime
    expect_loads build/ahead_of_time_runtime libsched_runtime
    expect_refusal "The component 'compiler' is not installed" \
        "$CMAKE" -S outside -B build -DCOMPONENTS=compiler
}

# The repository is made from the working tree, so that it has what is not yet committed.
test_fetch_content() {
    need git
    git init --quiet --initial-branch=main repository
    cp -r "$SOURCE"/{CMakeLists.txt,cmake,include,src,backends} repository
    local folder
    for folder in examples tests; do
        mkdir repository/$folder
        echo "message(FATAL_ERROR \"A subproject builds no $folder\")" >repository/$folder/CMakeLists.txt
    done
    git -C repository add .
    git -C repository -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
        commit --quiet --message=test

    build_outside -DFETCH_FROM="file://$scratch/repository"
    expect_loads build/just_in_time_static libLLVM
    "$CMAKE" --install build --prefix "$scratch/theirs"
    [[ ! -e theirs ]] || fail "a subproject should install nothing"
}

test_missing_dependencies() {
    local configure=("$CMAKE" -S "$SOURCE" -B build)
    expect_refusal '(Debian and Ubuntu: llvm-19-dev)' \
        "${configure[@]}" -DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON
    expect_refusal '(Debian and Ubuntu: libxxhash-dev)' \
        "${configure[@]}" -DCMAKE_DISABLE_FIND_PACKAGE_LLVM=OFF -DXXHASH_INCLUDE_DIR:PATH=
    expect_refusal 'libpng is missing (Debian and Ubuntu: libpng-dev)' \
        env PKG_CONFIG_LIBDIR="$scratch" PKG_CONFIG_PATH= "${configure[@]}" -UXXHASH_INCLUDE_DIR
}

test_deb() {
    need dpkg-deb dpkg-shlibdeps file
    dpkg --search "$LLVM_DIR" &>/dev/null || { echo "skipped: LLVM is not Debian's" && exit 77; }
    "$CPACK" --config "$BUILD/CPackConfig.cmake" -B "$scratch"
    local depends package
    depends=$(dpkg-deb --field libsched_"$VERSION"_*.deb Depends)
    for package in libc6 libllvm libpng libjpeg libexif; do
        [[ $depends == *$package* ]] || fail "$package is not among: $depends"
    done
    [[ $depends != *-dev* ]] || fail "more than libraries are needed: $depends"
    dpkg-deb --extract libsched_*.deb root
    [[ $(root/usr/bin/schedc --version) == *"$VERSION"* ]] || fail "its schedc does not run"
}

"test_$1"
