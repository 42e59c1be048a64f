set(sources reductions.c variant.c variant_generic.c variant_avx2.c variant_avx512.c variant_neon.c)
target_sources(tutti_objects PRIVATE ${sources} accumulator.c reproducible.c pairs.c calibration.c exec_settings.c)

function(exec_compile_with options)
  set_property(SOURCE ${ARGN} TARGET_DIRECTORY tutti_objects APPEND PROPERTY COMPILE_OPTIONS ${options})
endfunction()

# Every variant must round alike and wrap alike. The vector loops are written out, so the vectoriser has nothing to add.
set(TUTTI_KERNEL_OPTIONS -O2 -fno-fast-math -ffp-contract=off -fwrapv -fno-tree-vectorize CACHE INTERNAL "")
exec_compile_with("${TUTTI_KERNEL_OPTIONS}" ${sources})
exec_compile_with("-O3;-fno-fast-math;-fno-trapping-math" pairs.c)
if(TUTTI_SANITIZE)
  exec_compile_with(-O1 ${sources}) # halves the time to compile
endif()
if(TUTTI_SANITIZE MATCHES undefined)
  # Checking each address of each unrolled loop takes minutes to compile, and AddressSanitizer checks them too.
  exec_compile_with(-fno-sanitize=null,alignment,pointer-overflow,object-size,bounds ${sources})
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  exec_compile_with("-mavx2;-mf16c" variant_avx2.c)
  exec_compile_with("-mavx512f;-mavx512bw;-mavx512dq" variant_avx512.c)
endif()
