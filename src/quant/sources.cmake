file(GLOB quant_sources CONFIGURE_DEPENDS quant/*.c io/gguf*.c)
target_sources(isobit_core PRIVATE ${quant_sources})
