# What isobit.torch loads beside the library. It is built without PyTorch, and is given the
# functions of both.
isobit_add_variants(torch_objects torch SOURCES torch/embedding_bag.c torch/grid_sample.c)
add_library(isobit_torch SHARED torch/bookkeeping.c torch/front.c torch/plan_cache.c torch/steps.c
            ${torch_objects})
target_link_libraries(isobit_torch PRIVATE Threads::Threads m)
# PyTorch's exceptions pass through its frames.
target_compile_options(isobit_torch PRIVATE -fexceptions)
set_target_properties(isobit_torch PROPERTIES SOVERSION 0)
list(APPEND shared_targets isobit_torch)
