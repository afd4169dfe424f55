# The toolchain file of the wheels: Debian's Clang on what `set-up` has installed. Its binaries need
# only glibc 2.28 and the libstdc++ and libgcc_s of GCC 8, besides oneTBB.
cmake_path(SET tools NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../build/wheel-tools)
set(toolchain ${tools}/toolchain)
set(triple x86_64-conda-linux-gnu)
file(GLOB gcc ${toolchain}/lib/gcc/${triple}/*)

set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_CXX_COMPILER_LAUNCHER ccache)
list(PREPEND CMAKE_PREFIX_PATH ${toolchain})
foreach(language C CXX)
  set(CMAKE_${language}_FLAGS_INIT "--target=${triple} --gcc-install-dir=${gcc} \
--sysroot=${toolchain}/${triple}/sysroot -isystem ${toolchain}/include -pthread")
endforeach()

set(link "-fuse-ld=lld -nostdlib++ -Wl,--gc-sections,--as-needed")
set(CMAKE_EXE_LINKER_FLAGS_INIT "${link} -Wl,--exclude-libs,ALL")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "${link} -Wl,-z,defs")
set(CMAKE_MODULE_LINKER_FLAGS_INIT
  "${link} -Wl,--undefined-version,--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map")
# The shared libstdc++ gives only what `set-up` took out of the static one.
set(CMAKE_CXX_STANDARD_LIBRARIES "${tools}/link/libstdc++.a ${gcc}/libstdc++.so -lgcc -ldl -lrt"
  CACHE STRING "")

# The linker takes from these only what is used, in any order.
file(GLOB clang_libraries ${toolchain}/lib/libclang[A-Z]*.a)
file(GLOB llvm_libraries ${toolchain}/lib/libLLVM*.a)
set(REPRISE_CLANG_LIBRARY ${clang_libraries} CACHE STRING "")
set(REPRISE_LLVM_LIBRARY ${llvm_libraries} ${toolchain}/lib/libz.a ${toolchain}/lib/libzstd.a
  CACHE STRING "")
set(REPRISE_LLVM_CONFIG ${toolchain}/bin/llvm-config CACHE FILEPATH "")
set(REPRISE_SLEEF_LIBRARY ${tools}/bundle/lib/libreprise_sleef.so CACHE FILEPATH "")
set(REPRISE_BUNDLE ${tools}/bundle CACHE PATH "")
