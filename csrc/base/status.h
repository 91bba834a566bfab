/* Every function that can fail returns a status, and leaves the details with the calling thread. */
#ifndef GP_STATUS_H
#define GP_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    GP_OK,
    GP_BAD_VALUE,
    GP_NO_MEMORY,
    GP_NO_DEVICE,
    GP_CUDA_FAILED,
    GP_INTERRUPTED,  /* by the caller's own poll function, which knows why */
    GP_SPLITS_LINES, /* with nothing done, to the operation that asked for whole lines */
} gp_status;

typedef struct {
    gp_status status;
    int cuda_code;
    char message[400];
} gp_error;

gp_error *gp_last_error(void);

/* Records the error for this thread and returns `status`. */
gp_status gp_fail(gp_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define GP_TRY(call)                                                                               \
    do {                                                                                           \
        gp_status tried_ = (call);                                                                 \
        if (tried_ != GP_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)

#ifdef __cplusplus
}
#endif
#endif
