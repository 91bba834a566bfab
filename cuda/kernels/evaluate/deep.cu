// Each build has a file, so that they compile side by side.
#include "kernels/evaluate/interpreter.cuh"

Interpreter deep_interpreter() {
    return interpreter_of<uint64_t, 2, true, 1>();
}
