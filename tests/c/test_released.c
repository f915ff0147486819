/* The headers still declare all that each release's did. This is checked as it compiles, and so for
 * every target that the tests are built for. */
#include "check.h"

#define HOLDS(condition, name) _Static_assert(condition, #name " differs from a release's");
#define HAS_TYPE(thing, ...) __builtin_types_compatible_p(__typeof__(thing), __VA_ARGS__)

#define CONSTANT(name, value) HOLDS((size_t)(name) == value##U, name)
#define TYPE(name, ...) HOLDS(HAS_TYPE(name, __VA_ARGS__), name)
#define FIXED_STRUCT(name, size) HOLDS(sizeof(name) == (size), name)
#define GROWING_STRUCT(name, size) HOLDS(sizeof(name) >= (size), name)
#define FIELD(owner, name, offset, ...)                                                            \
    HOLDS(offsetof(owner, name) == (offset) && HAS_TYPE(((owner *)0)->name, __VA_ARGS__), name)
#define FUNCTION(name, ...) HOLDS(HAS_TYPE(name, __VA_ARGS__), name)

#include "../released/0.1.0/c.txt"
#include "../released/0.2.0/c.txt"

static void the_bits_keep_their_version(void) { CHECK(isobit_numerics_version() == 1); }

TEST_MAIN(TEST(the_bits_keep_their_version))
