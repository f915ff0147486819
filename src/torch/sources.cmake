# What isobit.torch loads beside the library. It is built without PyTorch, and is given the
# functions of both.
add_library(isobit_torch SHARED torch/bookkeeping.c torch/front.c torch/plan_cache.c torch/steps.c)
target_link_libraries(isobit_torch PRIVATE Threads::Threads)
# PyTorch's exceptions pass through its frames.
target_compile_options(isobit_torch PRIVATE -fexceptions)
set_target_properties(isobit_torch PROPERTIES SOVERSION 0)
list(APPEND shared_targets isobit_torch)
