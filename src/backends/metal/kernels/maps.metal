// The maps, for ordinary numbers: the host computes the others (maps/envelope.h). Metal has no
// log1p, expm1 or erf, and does not say what pow gives for a negative base.
static float polynomial(float x, constant float *terms, int count) {
    float sum = terms[count - 1];
    for (int i = count - 2; i >= 0; i--) sum = fma(sum, x, terms[i]);
    return sum;
}

static float map_exp(float x, constant metal_map_arguments &) { return precise::exp(x); }
static float map_log(float x, constant metal_map_arguments &) { return precise::log(x); }
static float map_sqrt(float x, constant metal_map_arguments &) { return precise::sqrt(x); }
static float map_sin(float x, constant metal_map_arguments &) { return precise::sin(x); }
static float map_cos(float x, constant metal_map_arguments &) { return precise::cos(x); }

static float map_tanh(float x, constant metal_map_arguments &) {
    return precise::tanh(fmax(fmin(x, 10.0f), -10.0f));
}

// What 1 + x loses comes back through the derivative.
static float map_log1p(float x, constant metal_map_arguments &) {
    float u = 1.0f + x;
    return u == 1.0f ? x : precise::log(u) + (x - (u - 1.0f)) / u;
}

// Near zero, the series x (1 + x/2 (1 + x/3 (...))).
static float map_expm1(float x, constant metal_map_arguments &) {
    if (fabs(x) > 1.0f) return precise::exp(x) - 1.0f;
    float sum = 1.0f;
    for (int n = 11; n >= 2; n--) sum = fma(sum, x * (1.0f / float(n)), 1.0f);
    return x * sum;
}

static float map_erf(float x, constant metal_map_arguments &call) {
    float a = fmin(fabs(x), 4.0f);
    if (a < 1.0f) return fma(polynomial(a * a, call.erf, GPU_ERF_TERMS), x, x);
    float rest = precise::exp(polynomial(a - 1.0f, call.log_erfc, GPU_LOG_ERFC_TERMS));
    return copysign(1.0f - rest, x);
}

static float map_pow(float x, float exponent) {
    float magnitude = precise::pow(fabs(x), exponent);
    if (!signbit(x)) return magnitude;
    if (floor(exponent) != exponent) return NAN;
    return 2.0f * floor(0.5f * exponent) == exponent ? magnitude : -magnitude;
}

kernel void isobit_map_elements(constant metal_map_arguments &call [[buffer(0)]],
                                device float *values [[buffer(1)]],
                                device const float *exponents [[buffer(2)]],
                                uint position [[thread_position_in_grid]]) {
    uint i = call.first_group * GPU_THREADS + position;
    if (i >= call.count) return;
    float x = values[i];
    switch (call.formula) {
#define MAP_CASE(MEMBER, name, ...)                                                                \
    case GPU_##MEMBER: x = map_##name(x, call); break;
        ISOBIT_GPU_MAPS(MAP_CASE)
    default: x = map_pow(x, exponents[i * call.exponent_step]); break;
    }
    values[i] = x;
}
