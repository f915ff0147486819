/* Written by tools/fit_rounded.py. */
#ifndef ISOBIT_ROUNDED_CONSTANTS_H
#define ISOBIT_ROUNDED_CONSTANTS_H

#define EXP_709 (0x1.d422d2be5dc9bp1022)
#define HALF_PI_SHORT_HIGH (0x1.921fb54442d18p0)
#define HALF_PI_SHORT_LOW (0x1.1a62633145c07p-54)
#define INVERSE_PI_HIGH (0x1.45f306dc9c883p-2)
#define INVERSE_PI_LOW (-0x1.6b01ec5417056p-56)
#define LN10_HIGH (0x1.26bb1bbb55516p1)
#define LN10_LOW (-0x1.f48ad494ea3e9p-53)
#define LN2_HIGH (0x1.62e42fefa39efp-1)
#define LN2_LOW (0x1.abc9e3b39803fp-56)
#define LN2_SHORT_HIGH (0x1.62e42fefa38p-1)
#define LN2_SHORT_LOW (0x1.ef35793c7673p-45)
#define LOG10_2_HIGH (0x1.34413509f79ffp-2)
#define LOG10_2_LOW (-0x1.9dc1da994fd21p-59)
#define LOG10_E_HIGH (0x1.bcb7b1526e50ep-2)
#define LOG10_E_LOW (0x1.95355baaafad3p-57)
#define LOG2_E_HIGH (0x1.71547652b82fep0)
#define LOG2_E_LOW (0x1.777d0ffda0d24p-56)
#define LOG_PI_HIGH (0x1.250d048e7a1bdp0)
#define LOG_PI_LOW (0x1.7abf2ad8d5088p-57)
#define LOG_ROOT_TWO_PI_HIGH (0x1.d67f1c864beb5p-1)
#define LOG_ROOT_TWO_PI_LOW (-0x1.65b5a1b7ff5dfp-55)
#define PI_HIGH (0x1.921fb54442d18p1)
#define PI_LOW (0x1.1a62633145c07p-53)
#define PI_LOWEST (-0x1.f1976b7ed8fbcp-109)
#define TWELFTH_HIGH (0x1.5555555555555p-4)
#define TWELFTH_LOW (0x1.5555555555555p-58)

/* Polynomials, from the constant term up, each with its error as weighted. */

/* (e^r - 1 - r) / r^2, times r^2; 2^-71.1 */
static const double exp_tail[] = {0x1.fffffffffffdcp-2, 0x1.5555555555544p-3, 0x1.5555573e54df4p-5,
                                  0x1.1111126d12a95p-7};
/* (e^r - 1 - r - r^2/2) / r^3, times r^2; 2^-74.0 */
static const double expm1_tail[] = {0x1.555555555554bp-3, 0x1.555555555554cp-5,
                                    0x1.111112287eb47p-7, 0x1.6c16c2c818598p-10};
/* (log(1 + r) - r + r^2/2) / r^3, relative; 2^-53.6 */
static const double log_tail[] = {0x1.5555555555555p-2, -0x1p-2,
                                  0x1.99999999708e9p-3, -0x1.55555555298ep-3,
                                  0x1.24930a6d2c401p-3, -0x1.0000b79e60fd2p-3};
/* (sin r - r) / r^3 in r^2, times r^2; 2^-73.2 */
static const double sin_tail[] = {-0x1.5555555555555p-3, 0x1.1111111111072p-7,
                                  -0x1.a019fab952424p-13};
/* (cos r - 1) / r^2 in r^2, times r^2; 2^-84.4 */
static const double cos_tail[] = {-0x1p-1, 0x1.55555555553efp-5, -0x1.6c16b9a8760dbp-10};
/* (atan r - r) / r^3 in r^2, times r^2; 2^-73.5 */
static const double atan_tail[] = {-0x1.5555555555554p-2, 0x1.999999989bb9p-3,
                                   -0x1.2490939c3f33cp-3};
/* m^(-1/3), relative; 2^-14.6 */
static const double inverse_cbrt[] = {0x1.ab8590344fa93p0, -0x1.2c41e33ab263cp0,
                                      0x1.641654b41e3ep-1, -0x1.c5186cf1808d1p-3,
                                      0x1.d46f9248252dcp-6};
/* Stirling's series from its second term on, in r^2 = 1/x^2, times r^3; 2^-74.8 */
static const double stirling_tail[] = {
    -0x1.6c16c16c16c17p-9,  0x1.a01a01a019dc8p-11, -0x1.38138136ff7c1p-11, 0x1.b951deb92aeadp-11,
    -0x1.f6a707e6add17p-10, 0x1.a2f51d87dfe22p-8,  -0x1.b7d40299b2eb5p-6};
/* (2^r - 1) / r, relative; 2^-37.7 */
static const double single_exp2_whole[] = {
    0x1.62e42fef9cdccp-1,  0x1.ebfbdff85f58ep-3,  0x1.c6b08da6ad62bp-5,  0x1.3b2ab6a0cd13cp-7,
    0x1.5d877611f8386p-10, 0x1.43099b5cc4f36p-13, 0x1.00c0975bf4177p-16, 0x1.62c01e83d4abdp-20};
/* the same within a step of the table; 2^-35.1 */
static const double single_exp2_step[] = {0x1.62e42fefa3a31p-1, 0x1.ebfbe3ad609f1p-3,
                                          0x1.c6b08d704d833p-5};
/* the same; 2^-47.9 */
static const double single_exp2_step_long[] = {0x1.62e42fefa39d9p-1, 0x1.ebfbdff82c5c2p-3,
                                               0x1.c6b0902e170bap-5, 0x1.3b2ab6fba89d2p-7};
/* log2((1 + s) / (1 - s)) / s in s^2, relative; 2^-37.7 */
static const double single_log2_of[] = {0x1.71547652bee12p1, 0x1.ec709d12a68bap-1,
                                        0x1.27778008ed235p-1, 0x1.a58d78c603335p-2,
                                        0x1.5ce98ad4a9655p-2};
/* the same; 2^-45.0 */
static const double single_log2_long[] = {0x1.71547652b8251p1,  0x1.ec709dc53cdd8p-1,
                                          0x1.2776c292ad6dp-1,  0x1.a61a2f44532b9p-2,
                                          0x1.4795415fcbdb9p-2, 0x1.21b22448da5aep-2};
/* log2(1 + r) / r, relative; 2^-48.6 */
static const double single_log2_step[] = {0x1.71547652b82fep0, -0x1.71547652abd9ep-1,
                                          0x1.ec709dc37d013p-2, -0x1.7155249a83da4p-2,
                                          0x1.2777735671e24p-2};
/* sin(pi r) / r in r^2, relative; 2^-43.8 */
static const double single_sine[] = {
    0x1.921fb54442b5cp1,  -0x1.4abbce6247d32p2,  0x1.466bc66dbddacp1, -0x1.32d2c9697d2bbp-1,
    0x1.5076fddef2d49p-4, -0x1.e297a1eb9e60dp-8, 0x1.d4e852cd21f5p-12};
/* sin(pi r / 2) / r in r^2, relative; 2^-37.6 */
static const double single_tan_above[] = {0x1.921fb5443aedcp0, -0x1.4abbce5642e02p-1,
                                          0x1.466bba849f378p-4, -0x1.32ca81e68d466p-8,
                                          0x1.4bc15ed997112p-13};
/* cos(pi r / 2) in r^2, relative; 2^-43.7 */
static const double single_tan_below[] = {0x1.ffffffffffdaep-1,  -0x1.3bd3cc9bd083dp0,
                                          0x1.03c1f073c186fp-2,  -0x1.55d3b9694a84bp-6,
                                          0x1.e1e75b7e932d3p-11, -0x1.a0d76ec2d271fp-16};
/* atan(r) / r in r^2, relative; 2^-40.3 */
static const double single_arctangent[] = {
    0x1.fffffffffe686p-1, -0x1.5555554bf1e72p-2, 0x1.9999907eb96e4p-3, -0x1.249098d5891c3p-3,
    0x1.c6cd290e9d165p-4, -0x1.705e08190649bp-4, 0x1.1dcc9cd606547p-4, -0x1.34ebc676e02e5p-5};
/* asin(r) / r in r^2, relative; 2^-39.9 */
static const double single_arcsine[] = {
    0x1.0000000001018p0,  0x1.555555416527dp-3, 0x1.3333436fabbb7p-4,
    0x1.6db1c8cf32733p-5, 0x1.f29127ef6533bp-6, 0x1.65cddb86284f7p-6,
    0x1.542c4c519220ep-6, 0x1.c19cacea10ddp-10, 0x1.0fa2acda6d58dp-5};
/* 2^(-j/3) at 0, 1 and 2 */
static const double inverse_cbrt_of_power[] = {0x1p0, -0x1.d2150c92f7332p-3, 0x1.5ca5af129611ep-6};

#endif
