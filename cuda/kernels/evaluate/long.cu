// Each build has a file, so that they compile side by side.
#include "kernels/evaluate/interpreter.cuh"

Interpreter long_interpreter() {
    return interpreter_of<uint64_t, 4, true, 3>();
}
