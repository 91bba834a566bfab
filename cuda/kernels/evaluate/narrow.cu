// Each build has a file, so that they compile side by side.
#include "kernels/evaluate/interpreter.cuh"

Interpreter narrow_interpreter() {
    return interpreter_of<uint32_t, 4, false, 4>();
}
