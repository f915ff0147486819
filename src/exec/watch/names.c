#include <string.h>

#include "exec/watch/watch.h"

static bool remove_prefix(const char **text, const char *prefix) {
    bool found = strncmp(*text, prefix, strlen(prefix)) == 0;
    if (found) *text += strlen(prefix);
    return found;
}

static bool remove_suffix(const char *text, size_t *length, const char *suffix) {
    size_t size = strlen(suffix);
    bool found = *length > size && memcmp(text + *length - size, suffix, size) == 0;
    if (found) *length -= size;
    return found;
}

/* `words` has a space after each. */
static bool is_among(const char *text, size_t length, const char *words) {
    for (; *words; words = strchr(words, ' ') + 1)
        if (strncmp(words, text, length) == 0 && words[length] == ' ') return true;
    return false;
}

/* A routine's name starts with the letter of its type, or with an i before that. */
bool name_blas_routine(const char *symbol, char name[TALLY_NAME_BYTES]) {
    static const char exact[] = "lamch lamc3 lacpy laset laswp isnan laisnan econd secnd ";
    remove_prefix(&symbol, "scipy_");
    bool is_cblas = remove_prefix(&symbol, "cblas_");
    const char *letter = symbol + (*symbol == 'i');
    if (!*letter || !strchr("sdcz", *letter)) return false;
    size_t length = strlen(symbol);
    if (!is_cblas && !remove_suffix(symbol, &length, "_")) return false;
    if (!remove_suffix(symbol, &length, "_64")) remove_suffix(symbol, &length, "64_");
    remove_suffix(symbol, &length, "_sub");
    if (length < 4 || length >= TALLY_NAME_BYTES || is_among(symbol + 1, length - 1, exact))
        return false;
    memcpy(name, symbol, length);
    name[length] = '\0';
    return true;
}

bool is_inexact_function(const char *symbol) {
    static const char stems[] =
        "exp exp2 exp10 expm1 log log2 log10 log1p pow cbrt hypot sin cos sincos tan asin acos "
        "atan atan2 sinh cosh tanh asinh acosh atanh erf erfc lgamma tgamma gamma j0 j1 jn y0 y1 "
        "yn cabs carg cexp clog clog10 cpow csqrt csin ccos ctan casin cacos catan csinh ccosh "
        "ctanh casinh cacosh catanh sinpi cospi tanpi asinpi acospi atanpi atan2pi exp2m1 exp10m1 "
        "log2p1 log10p1 logp1 pown powr rootn rsqrt compoundn ";
    static const char *const types[] = {"", "f", "l", "f32", "f64", "f128", "f32x", "f64x"};
    remove_prefix(&symbol, "__");
    size_t length = strlen(symbol);
    remove_suffix(symbol, &length, "_finite");
    remove_suffix(symbol, &length, "_r");
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        size_t stem = length;
        if (remove_suffix(symbol, &stem, types[i]) && is_among(symbol, stem, stems)) return true;
    }
    return false;
}
