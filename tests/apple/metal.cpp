// Metal. Its compiler checks the source and the options, and its GPU is the host twin.
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "runtime.hpp"
#include "twin.hpp"

namespace {

enum { RECORDING, COMMITTED = 2, COMPLETED = 4, FAILED = 5 };

std::map<std::string, int> launches, compilations;

bool has(const std::string &text, const std::string &part) {
    return text.find(part) != std::string::npos;
}

std::string variable(const char *name, const char *usual) {
    const char *value = std::getenv(name);
    return value ? value : usual;
}

std::string architecture() { return variable("STAND_IN_GPU", "applegpu_g17s"); }
NSUInteger largest_buffer() { return std::stoul(variable("STAND_IN_BYTES", "1073741824")); }

id fail(id *error, const std::string &text) {
    *error = autorelease(create("NSError", text));
    return nullptr;
}

std::string read_files(const std::vector<std::string> &names) {
    std::ostringstream text;
    for (const std::string &name : names)
        text << std::ifstream(ISOBIT_METAL_KERNELS "/" + name).rdbuf();
    return text.str();
}

// The twin runs the files, so the source must be those files.
id new_library(id, id source, id options, id *error) {
    const std::string &text = expect(source, "NSString")->text;
    auto &numbers = expect(options, "MTLCompileOptions")->numbers;
    bool nax = has(text, "matmul2d");
    std::string own = nax ? read_files({"nax.metal"}) : read_files({"gemm.metal", "maps.metal"});
    stand_in_require(
        text == read_files({"../../../maps/formulas.h", "arguments.h", "prelude.metal"}) + own,
        "the source is the twin's", "");
    stand_in_require(text.find("#pragma METAL fp contract(off)") < text.find("#include"),
                     "contraction is off", "");
    stand_in_require(numbers["safe"] && numbers["precise"], "fast math is off", "");
    stand_in_require(numbers["language"] >= (nax ? 0x40000 : 0x20003), "the language has it", "");
    compilations[nax ? "isobit_gemm_nax" : "isobit_gemm_tiles"]++;
    fail(error, "source:1:1: warning: a remark\nsource:2:1: error: planted\n  its line");
    if (stand_in_fails("compile ", nax ? "nax" : "ordinary")) return nullptr;
    return create("MTLLibrary", text);
}

id new_function(id library, id name) {
    const std::string &kernel = expect(name, "NSString")->text;
    size_t start = library->text.find("kernel void " + kernel + "(");
    if (start == std::string::npos) return nullptr;
    id function = create("MTLFunction", kernel);
    function->bytes.assign(&library->text[start], &library->text[library->text.find('{', start)]);
    return function;
}

id new_pipeline(id, id function, id *error) {
    if (stand_in_fails("pipeline ", expect(function, "MTLFunction")->text.c_str()))
        return fail(error, "planted");
    id pipeline = create("MTLComputePipelineState", function->text);
    pipeline->bytes = function->bytes;
    return pipeline;
}

// Full of NaNs, where Metal's has zeros.
id new_buffer(id, NSUInteger length, NSUInteger options) {
    stand_in_require(length > 0 && length <= largest_buffer() && options == 0,
                     "a shared buffer within the limit", "");
    id buffer = create("MTLBuffer");
    buffer->bytes.assign(length, '\xFF');
    return buffer;
}

// An encoder passes what it is given to its command buffer, which keeps it alive.
id commands_of(id encoder) {
    id commands = encoder->held.at("commands");
    stand_in_require(commands->numbers["encoding"], "an encoder has not ended", "");
    return commands;
}

void bind(id encoder, const std::string &slot, id object) {
    stand_in_require(commands_of(encoder)->held.emplace(slot, object).second, "one binding",
                     slot.c_str());
}

std::string slot_of(NSUInteger index) { return "buffer(" + std::to_string(index) + ")"; }

void set_bytes(id encoder, const void *bytes, NSUInteger length, NSUInteger index) {
    stand_in_require(length <= 4096, "inline bytes are few", "");
    id copy = create("MTLBuffer");
    copy->bytes.assign(static_cast<const char *>(bytes), static_cast<const char *>(bytes) + length);
    bind(encoder, slot_of(index), copy);
}

void set_buffer(id encoder, id buffer, NSUInteger offset, NSUInteger index) {
    stand_in_require(offset == 0, "this stand-in has no offsets", "");
    bind(encoder, slot_of(index), retain(expect(buffer, "MTLBuffer")));
}

void dispatch(id encoder, MTLSize groups, MTLSize threads) {
    stand_in_require(groups.height * groups.depth * threads.height * threads.depth == 1 &&
                         groups.width > 0 && threads.width > 0 && threads.width <= 1024 &&
                         groups.width * threads.width <= UINT32_MAX,
                     "a grid of one dimension", "");
    auto &numbers = commands_of(encoder)->numbers;
    numbers["groups"] = groups.width, numbers["threads"] = threads.width;
}

void commit(id commands) {
    stand_in_require(!commands->numbers["encoding"] && commands->numbers["status"] == RECORDING,
                     "one commit, after the encoder has ended", "");
    commands->numbers["status"] = COMMITTED;
}

// The kernel's parameters get what their attributes in the source ask for.
void wait(id commands) {
    stand_in_require(commands->numbers["status"] == COMMITTED, "a wait follows a commit", "");
    id pipeline = commands->held.at("pipeline");
    const char *name = pipeline->text.c_str();
    std::string heading(pipeline->bytes.begin(), pipeline->bytes.end());
    std::vector<twin_parameter> parameters;
    for (size_t at = 0; (at = heading.find("[[", at)) != std::string::npos;) {
        at += 2;
        twin_parameter &it = parameters.emplace_back();
        it.attribute = heading.substr(at, heading.find("]]", at) - at);
        if (has(it.attribute, "buffer")) it.buffer = &commands->held.at(it.attribute)->bytes;
    }
    launches[name]++;
    if (!stand_in_fails("idle ", name))
        run_on_twin(name, parameters, commands->numbers["groups"], commands->numbers["threads"]);
    commands->numbers["status"] = stand_in_fails("run ", name) ? FAILED : COMPLETED;
}

id new_encoder(id commands) {
    id encoder = autorelease(create("MTLComputeCommandEncoder"));
    encoder->held["commands"] = retain(commands);
    commands->numbers["encoding"] = true;
    return encoder;
}

id MTLCopyAllDevices() {
    id all = create("NSArray");
    if (!stand_in_fails("", "listed device")) all->held["0"] = create("MTLDevice");
    return all;
}

id MTLCreateSystemDefaultDevice() {
    bool found = stand_in_is_open("CoreGraphics") && !stand_in_fails("", "default device");
    return found ? create("MTLDevice") : nullptr;
}

} // namespace

std::vector<method> metal_methods() {
    const char *device = "MTLDevice", *options = "MTLCompileOptions";
    const char *pipeline = "MTLComputePipelineState", *commands = "MTLCommandBuffer";
    const char *encoder = "MTLComputeCommandEncoder";
    return {
        {device, "name", [](id) { return string_of("Stand-in GPU"); }},
        {device, "architecture", [](id) { return autorelease(create("MTLArchitecture")); }, 1400},
        {"MTLArchitecture", "name", [](id) { return string_of(architecture()); }},
        {device, "recommendedMaxWorkingSetSize",
         [](id) -> uint64_t { return 2 * largest_buffer(); }},
        {device, "maxBufferLength", [](id) { return largest_buffer(); }},
        {device, "maxThreadsPerThreadgroup",
         [](id) {
             return MTLSize{1024, 512, 64};
         }},
        {device, "supportsFamily:",
         [](id, NSInteger family) -> BOOL {
             return BOOL(family > 1000 &&
                         family <= (has(architecture(), "applegpu") ? 1007 : 1005));
         },
         1015},
        {device, "newLibraryWithSource:options:error:", new_library},
        {device, "newComputePipelineStateWithFunction:error:", new_pipeline},
        {device, "newBufferWithLength:options:", new_buffer},
        {device, "newCommandQueue", [](id) { return create("MTLCommandQueue"); }},
        {"+MTLCompileOptions", "new", [](id) { return create("MTLCompileOptions"); }},
        {options, "setMathMode:", [](id it, NSInteger mode) { it->numbers["safe"] = mode == 0; },
         1500},
        {options, "setMathFloatingPointFunctions:",
         [](id it, NSInteger kind) { it->numbers["precise"] = kind == 1; }, 1500},
        {options, "setFastMathEnabled:",
         [](id it, BOOL fast) { it->numbers["safe"] = it->numbers["precise"] = !fast; }},
        {options, "setLanguageVersion:",
         [](id it, NSUInteger version) {
             stand_in_require(version <= (stand_in_os() >= 2600 ? 0x40000 : 0x20003),
                              "this macOS knows the language's version", "");
             it->numbers["language"] = version;
         }},
        {"MTLLibrary", "newFunctionWithName:", new_function},
        {pipeline, "maxTotalThreadsPerThreadgroup", [](id) -> NSUInteger { return 1024; }},
        {pipeline, "threadExecutionWidth", [](id) -> NSUInteger { return 32; }},
        {"MTLBuffer", "contents", [](id it) -> void * { return it->bytes.data(); }},
        {"MTLCommandQueue", "commandBuffer",
         [](id) { return autorelease(create("MTLCommandBuffer")); }},
        {commands, "computeCommandEncoder", new_encoder},
        {commands, "commit", commit},
        {commands, "waitUntilCompleted", wait},
        {commands, "status", [](id it) { return it->numbers["status"]; }},
        {commands, "error",
         [](id it) {
             return it->numbers["status"] == FAILED ? autorelease(create("NSError", "planted"))
                                                    : nullptr;
         }},
        {encoder, "setComputePipelineState:",
         [](id it, id state) {
             bind(it, "pipeline", retain(expect(state, "MTLComputePipelineState")));
         }},
        {encoder, "setBytes:length:atIndex:", set_bytes},
        {encoder, "setBuffer:offset:atIndex:", set_buffer},
        {encoder, "dispatchThreadgroups:threadsPerThreadgroup:", dispatch},
        {encoder, "endEncoding", [](id it) { commands_of(it)->numbers["encoding"] = false; }},
    };
}

void check_metal_dealloc(id object) {
    if (object->kind != "MTLCommandBuffer") return;
    stand_in_require(!object->numbers["encoding"] && object->numbers["status"] != COMMITTED,
                     "commands are ended and waited for", "");
}

void *stand_in_metal(const char *symbol) {
    if (std::strcmp(symbol, "MTLCopyAllDevices") == 0)
        return reinterpret_cast<void *>(MTLCopyAllDevices);
    if (std::strcmp(symbol, "MTLCreateSystemDefaultDevice") == 0)
        return reinterpret_cast<void *>(MTLCreateSystemDefaultDevice);
    return nullptr;
}

int stand_in_launches(const char *kernel) { return launches[kernel]; }
int stand_in_compilations(const char *kernel) { return compilations[kernel]; }
