/* From tools/fit_maps.py. Polynomials start with their constant term. */
#ifndef ISOBIT_MAPS_CONSTANTS_H
#define ISOBIT_MAPS_CONSTANTS_H

#include <stdint.h>

#if ISOBIT_REAL_BITS == 32
static const float LOG2_E[] = {0x1.715476p+0F};
static const float LN2[] = {0x1.62e4p-1F, 0x1.7f7d1cp-20F};
static const float TWO_OVER_PI[] = {0x1.45f306p-1F};
static const float HALF_PI[] = {0x1.921fb6p+0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};
static const float THIRD[] = {0x1.555556p-2F, -0x1.555556p-27F};
static const float EXP[] = {0x1.p-1F,       0x1.555556p-3F,  0x1.5554e8p-5F,
                            0x1.1110aap-7F, 0x1.6d44b6p-10F, 0x1.a17fe2p-13F};
static const float LOG[] = {0x1.55557ap-1F, 0x1.995ebp-2F, 0x1.31e40ep-2F};
static const float POW_LOG[] = {0x1.999ap-3F, 0x1.24528ep-3F, 0x1.df9ed2p-4F};
static const float TANH[] = {-0x1.555534p-2F, 0x1.110768p-3F, -0x1.b8444ap-5F, 0x1.5256ep-6F,
                             -0x1.76ac3ep-8F};
static const float SIN[] = {-0x1.555544p-3F, 0x1.1106a4p-7F, -0x1.990df6p-13F};
static const float COS[] = {-0x1.p-1F, 0x1.55553cp-5F, -0x1.6c0768p-10F, 0x1.98f272p-16F};
static const float ERF[] = {0x1.06eba8p-3F, -0x1.81273ep-2F,  0x1.ce2d2p-4F,  -0x1.b7fbb4p-6F,
                            0x1.5419f4p-8F, -0x1.a485e2p-11F, 0x1.4ae4b6p-14F};
static const float LOG_ERFC[] = {-0x1.d97fcp+0F, -0x1.51c9bp+1F, -0x1.afabbcp-1F, -0x1.547cfp-5F,
                                 0x1.4933cp-7F,  -0x1.07b66p-9F, 0x1.2f977ep-12F, -0x1.6bd7b2p-16F};
#else
static const double LOG2_E[] = {0x1.71547652b82fep+0};
static const double LN2[] = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};
static const double TWO_OVER_PI[] = {0x1.45f306dc9c883p-1};
static const double HALF_PI[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                                 -0x1.f1976b7ed8fbcp-110};
static const double THIRD[] = {0x1.5555555555555p-2, 0x1.5555555555555p-56};
static const double EXP[] = {0x1.p-1,
                             0x1.5555555555557p-3,
                             0x1.5555555555558p-5,
                             0x1.1111111110085p-7,
                             0x1.6c16c16c1516ep-10,
                             0x1.a01a01ac17146p-13,
                             0x1.a01a01ad2f24ap-16,
                             0x1.71de019cb31f5p-19,
                             0x1.27e4cc50531d7p-22,
                             0x1.af4f1e70cafc8p-26,
                             0x1.1f8c1f879a61ep-29};
static const double LOG[] = {0x1.5555555555592p-1, 0x1.999999997fcecp-2, 0x1.24924941fd405p-2,
                             0x1.c71c51fedd402p-3, 0x1.7466413129745p-3, 0x1.39a17c8dd26a9p-3,
                             0x1.2f07f535ac0d2p-3};
static const double POW_LOG[] = {0x1.9999999999996p-3, 0x1.249249249303ap-3, 0x1.c71c71c57fc04p-4,
                                 0x1.745d1832a3705p-4, 0x1.3b1362a089235p-4, 0x1.1120b8dcbce7ap-4,
                                 0x1.de32ed84fab3p-5,  0x1.eb1565ae98667p-5};
static const double TANH[] = {-0x1.5555555555503p-2,  0x1.111111110b0c6p-3,  -0x1.ba1ba1b531042p-5,
                              0x1.664f4781f6ffap-6,   -0x1.226e16da0790fp-7, 0x1.d6cf3ca5aab64p-9,
                              -0x1.7d696a73d36f4p-10, 0x1.336ae60b1850cp-11, -0x1.df7a8a7e7c66dp-13,
                              0x1.43e1795a4829fp-14,  -0x1.0e3d68a1e3f28p-16};
static const double SIN[] = {-0x1.5555555555546p-3, 0x1.111111110f38bp-7,   -0x1.a01a019b6eff7p-13,
                             0x1.71de34e75c0c2p-19, -0x1.ae5df30965fd7p-26, 0x1.5d71168d736fdp-33};
static const double COS[] = {-0x1.p-1,
                             0x1.5555555555535p-5,
                             -0x1.6c16c16c13603p-10,
                             0x1.a01a019ab24dp-16,
                             -0x1.27e4f6d7eceaep-22,
                             0x1.1ee935db5e597p-29,
                             -0x1.8f5957abbe2c1p-37};
static const double ERF[] = {0x1.06eba8214db69p-3,   -0x1.812746b0379e6p-2,  0x1.ce2f21a042b34p-4,
                             -0x1.b82ce31284f35p-6,  0x1.565bcd0dbd8b1p-8,   -0x1.c02db3db48625p-11,
                             0x1.f9a321e49d89p-14,   -0x1.f4d1e43306a3bp-17, 0x1.b9df304a1b428p-20,
                             -0x1.5f1f407626df8p-23, 0x1.f7b998cf617c5p-27,  -0x1.38ac168d779a3p-30,
                             0x1.06273f113e802p-34};
static const double LOG_ERFC[] = {
    -0x1.d97fbf27aa2a1p+0,  -0x1.51c9b0006c236p+1,  -0x1.afabc11a295f6p-1,  -0x1.5477f09c033d7p-5,
    0x1.48c9d3eb16a84p-7,   -0x1.033f65af4ab95p-9,  0x1.f1b389492aa1bp-13,  0x1.b8dea1f1335b9p-16,
    -0x1.c7a789bbabdd4p-16, 0x1.426bf2acdff8p-17,   -0x1.1475caeb6f368p-19, 0x1.32da3dac8bd71p-23,
    0x1.a2ecd9e421ce7p-24,  -0x1.bef79dc3974a1p-25, 0x1.00274d718d945p-26,  -0x1.89963c28e0fcdp-29,
    0x1.94d68ba667bdap-32,  -0x1.fad8b85dba7a6p-36, 0x1.246cddd91685fp-40};
#endif

/* 2 / pi, after one word of zeros. */
static const uint64_t TWO_OVER_PI_BITS[] = {
    0x0000000000000000U, 0xa2f9836e4e441529U, 0xfc2757d1f534ddc0U, 0xdb6295993c439041U,
    0xfe5163abdebbc561U, 0xb7246e3a424dd2e0U, 0x06492eea09d1921cU, 0xfe1deb1cb129a73eU,
    0xe88235f52ebb4484U, 0xe99c7026b45f7e41U, 0x3991d639835339f4U, 0x9c845f8bbdf9283bU,
    0x1ff897ffde05980fU, 0xef2f118b5a0a6d1fU, 0x6d367ecf27cb09b7U, 0x4f463f669e5fea2dU,
    0x7527bac7ebe5f17bU, 0x3d0739f78a5292eaU, 0x6bfb5fb11f8d5d08U, 0x56033046fc7b6babU};

#endif
