/* A model of any kind. It is immutable once built, so any number of threads may use it. */
#ifndef MRF_BASE_MODEL_H
#define MRF_BASE_MODEL_H

typedef struct mrf_prior mrf_prior;
typedef struct mrf_cascade mrf_cascade;

typedef enum { MRF_KIND_RD, MRF_KIND_FOE, MRF_KIND_GSM, MRF_KIND_CASCADE } mrf_kind;

typedef enum { MRF_METHOD_MAP, MRF_METHOD_MMSE } mrf_method;

/* Owns its parts, which mrf_model_free releases. core/kinds/kind.h says what each kind can do. */
typedef struct {
    mrf_kind kind;
    mrf_prior *prior;           /* every kind but the cascade */
    mrf_cascade *grey, *colour; /* a cascade has one or both */
    mrf_method method;          /* unless a request names another */
} mrf_model;

/* A cascade's part for 1 or 3 channels, or NULL. */
static inline const mrf_cascade *mrf_model_part(const mrf_model *model, int channels) {
    return channels == 1 ? model->grey : model->colour;
}

#endif
