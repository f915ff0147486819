/* The tensors that a model may have. */
#ifndef ISOBIT_MODEL_ROLES_H
#define ISOBIT_MODEL_ROLES_H

/* Role, GGUF's name, use, rows, columns. A vector has ONE row. A layer's names follow "blk.N.".
 * Tensors lie in this order, so that matrices which read the same input can run as one. */
#define MODEL_ROLES(X)                                                                             \
    X(TOKEN_EMBEDDING, "token_embd.weight", MATRIX, VOCABULARY, WIDTH)                             \
    X(POSITION_EMBEDDING, "position_embd.weight", TABLE, CONTEXT, WIDTH)                           \
    X(TYPE_EMBEDDING, "token_types.weight", TABLE, ANY, WIDTH)                                     \
    X(EMBEDDING_NORM, "token_embd_norm.weight", VECTOR, ONE, WIDTH)                                \
    X(EMBEDDING_NORM_BIAS, "token_embd_norm.bias", VECTOR, ONE, WIDTH)                             \
    X(ROTARY_DIVISORS, "rope_freqs.weight", VECTOR, ONE, PAIRS)                                    \
    X(OUTPUT_NORM, "output_norm.weight", VECTOR, ONE, WIDTH)                                       \
    X(OUTPUT, "output.weight", MATRIX, VOCABULARY, WIDTH)

#define LAYER_ROLES(X)                                                                             \
    X(ATTENTION_NORM, "attn_norm.weight", VECTOR, ONE, WIDTH)                                      \
    X(QUERY, "attn_q.weight", MATRIX, QUERIES, WIDTH)                                              \
    X(KEY, "attn_k.weight", MATRIX, KEYS, WIDTH)                                                   \
    X(VALUE, "attn_v.weight", MATRIX, KEYS, WIDTH)                                                 \
    X(QUERY_BIAS, "attn_q.bias", VECTOR, ONE, QUERIES)                                             \
    X(KEY_BIAS, "attn_k.bias", VECTOR, ONE, KEYS)                                                  \
    X(VALUE_BIAS, "attn_v.bias", VECTOR, ONE, KEYS)                                                \
    X(QUERY_NORM, "attn_q_norm.weight", VECTOR, ONE, HEAD)                                         \
    X(KEY_NORM, "attn_k_norm.weight", VECTOR, ONE, HEAD)                                           \
    X(MIXER, "attn_output.weight", MATRIX, WIDTH, QUERIES)                                         \
    X(MIXER_BIAS, "attn_output.bias", VECTOR, ONE, WIDTH)                                          \
    X(MIXED_NORM, "attn_output_norm.weight", VECTOR, ONE, WIDTH)                                   \
    X(MIXED_NORM_BIAS, "attn_output_norm.bias", VECTOR, ONE, WIDTH)                                \
    X(NETWORK_NORM, "ffn_norm.weight", VECTOR, ONE, WIDTH)                                         \
    X(GATE, "ffn_gate.weight", MATRIX, INNER, WIDTH)                                               \
    X(UP, "ffn_up.weight", MATRIX, INNER, WIDTH)                                                   \
    X(GATE_BIAS, "ffn_gate.bias", VECTOR, ONE, INNER)                                              \
    X(UP_BIAS, "ffn_up.bias", VECTOR, ONE, INNER)                                                  \
    X(DOWN, "ffn_down.weight", MATRIX, WIDTH, INNER)                                               \
    X(DOWN_BIAS, "ffn_down.bias", VECTOR, ONE, WIDTH)                                              \
    X(LAYER_NORM, "layer_output_norm.weight", VECTOR, ONE, WIDTH)                                  \
    X(LAYER_NORM_BIAS, "layer_output_norm.bias", VECTOR, ONE, WIDTH)

#define ROLE_MEMBER(role, ...) ROLE_##role,
typedef enum tensor_role { MODEL_ROLES(ROLE_MEMBER) LAYER_ROLES(ROLE_MEMBER) ROLES } tensor_role;
#undef ROLE_MEMBER

#define FIRST_LAYER_ROLE ROLE_ATTENTION_NORM
#define HAS(role) (UINT64_C(1) << ROLE_##role)

/* A vector is widened to f32. A table is only looked up, so it is never quantized on loading. */
typedef enum tensor_use { USE_VECTOR, USE_TABLE, USE_MATRIX } tensor_use;

typedef enum tensor_axis {
    AXIS_ONE,
    AXIS_ANY,
    AXIS_VOCABULARY,
    AXIS_CONTEXT,
    AXIS_WIDTH,
    AXIS_INNER,
    AXIS_QUERIES,
    AXIS_KEYS,
    AXIS_HEAD,
    AXIS_PAIRS
} tensor_axis;

typedef struct role_entry {
    const char *name;
    tensor_use use;
    tensor_axis rows, columns;
} role_entry;

extern const role_entry isobit_roles[ROLES];

#endif
