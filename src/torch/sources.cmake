# What isobit.torch loads beside the library. It is built without PyTorch, and uses the public API.
add_library(isobit_torch SHARED torch/front.c torch/plan_cache.c torch/steps.c)
target_link_libraries(isobit_torch PRIVATE isobit Threads::Threads)
# PyTorch's exceptions pass through its frames.
target_compile_options(isobit_torch PRIVATE -fexceptions)
set_target_properties(isobit_torch PROPERTIES SOVERSION 0 BUILD_RPATH_USE_ORIGIN ON
                      INSTALL_RPATH $<IF:$<BOOL:${APPLE}>,@loader_path,$ORIGIN>)
list(APPEND shared_targets isobit_torch)
