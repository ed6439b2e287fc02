#include "runtimes.hpp"

#include <onnxruntime_cxx_api.h>

#include <cstdio>
#include <memory>
#include <openvino/runtime/core.hpp>
#include <stdexcept>

namespace bench::runtimes {

std::string script_output(const std::string &command) {
  FILE *pipe = popen((PYTHON " " SCRIPTS "/" + command).c_str(), "r");
  if (!pipe) throw std::runtime_error("cannot start " + command);
  std::string output;
  char piece[1 << 16];
  while (size_t count = std::fread(piece, 1, sizeof piece, pipe)) output.append(piece, count);
  if (pclose(pipe) != 0) throw std::runtime_error(command + " failed");
  return output;
}

static Ort::Value in_place(const Ort::TypeInfo &type, void *data) {
  auto tensor = type.GetTensorTypeAndShapeInfo();
  std::vector<int64_t> shape = tensor.GetShape();
  // The size in bytes is only checked for being enough.
  return Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault), data,
                                  tensor.GetElementCount() * sizeof(double), shape.data(), shape.size(),
                                  tensor.GetElementType());
}

Contender onnx_runtime(const std::string &model, void *input, void *output) {
  static Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  environment.DisableTelemetryEvents();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads());
  // Idle workers spin through the gaps within a burst, and are asleep before the next contender's.
  options.AddConfigEntry("session.intra_op.spin_duration_us", "2000");
  auto session = std::make_shared<Ort::Session>(environment, model.data(), model.size(), options);
  auto binding = std::make_shared<Ort::IoBinding>(*session);
  binding->BindInput(session->GetInputNames().at(0).c_str(), in_place(session->GetInputTypeInfo(0), input));
  binding->BindOutput(session->GetOutputNames().at(0).c_str(), in_place(session->GetOutputTypeInfo(0), output));
  // The pair's second member goes first, as a binding must.
  return {"ONNX Runtime",
          [both = std::pair(session, binding)] { both.first->Run(Ort::RunOptions(nullptr), *both.second); }};
}

Contender openvino(const std::string &model, void *input, void *output) {
  static ov::Core core;
  ov::CompiledModel compiled =
      core.compile_model(model, ov::Tensor(), "CPU", ov::inference_num_threads(threads()), ov::num_streams(1),
                         ov::hint::inference_precision(ov::element::f32), ov::hint::enable_cpu_pinning(false),
                         ov::hint::enable_hyper_threading(true));
  ov::InferRequest request = compiled.create_infer_request();
  request.set_input_tensor({compiled.input().get_element_type(), compiled.input().get_shape(), input});
  request.set_output_tensor({compiled.output().get_element_type(), compiled.output().get_shape(), output});
  return {"OpenVINO", [request]() mutable { request.infer(); }};
}

}  // namespace bench::runtimes
