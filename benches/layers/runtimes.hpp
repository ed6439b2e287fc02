// ONNX Runtime and OpenVINO as peers, on ONNX models. A model is compiled here, outside the timing, for `threads()`.
#pragma once

#include "bench.hpp"

namespace bench::runtimes {

// What a Python script in benches/layers/ prints, such as a serialised model. `command` is its name and arguments.
std::string script_output(const std::string &command);

// The model has one input and one output, of fixed shapes. Each call reads and writes these buffers in place.
Contender onnx_runtime(const std::string &model, void *input, void *output);
// Float layers are held to f32.
Contender openvino(const std::string &model, void *input, void *output);

}  // namespace bench::runtimes
