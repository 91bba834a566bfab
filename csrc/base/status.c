#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

gp_error *gp_last_error(void) {
    static _Thread_local gp_error error;
    return &error;
}

gp_status gp_fail(gp_status status, const char *format, ...) {
    gp_error error = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    *gp_last_error() = error;
    return status;
}
