#include "numpy.hpp"

#include <Python.h>

#include <stdexcept>

namespace bench::numpy {
namespace {

constexpr const char *PRELUDE = R"(
import ctypes, math, ml_dtypes, numpy as np
np.seterr(all="ignore")
def view(address, dtype, shape):
    memory = (ctypes.c_char * (math.prod(shape) * np.dtype(dtype).itemsize)).from_address(address)
    return np.frombuffer(memory, dtype).reshape(shape)
)";

PyObject *succeeded(PyObject *result) {
  if (result) return result;
  PyErr_Print();
  throw std::runtime_error("NumPy failed");
}

void execute(const std::string &source, PyObject *globals) {
  Py_DECREF(succeeded(PyRun_String(source.c_str(), Py_file_input, globals, globals)));
}

PyObject *start_python() {
  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  PyConfig_SetBytesString(&config, &config.home, PYTHON_HOME);
  if (PyStatus status = Py_InitializeFromConfig(&config); PyStatus_Exception(status)) Py_ExitStatusException(status);
  PyConfig_Clear(&config);
  PyObject *globals = succeeded(PyDict_New());
  execute(PRELUDE, globals);
  return globals;
}

}  // namespace

Contender peer(const std::string &line, const std::vector<Array> &arrays) {
  static PyObject *globals = start_python();
  // Default arguments are made once, and are the fastest names to look up.
  std::string source = "def job(";
  for (const Array &array : arrays) {
    source += array.name + "=view(" + std::to_string(uintptr_t(array.data)) + ", '" + array.dtype + "', [";
    for (size_t size : array.shape) source += std::to_string(size) + ",";
    source += "]), ";
  }
  execute(source + "): " + line, globals);
  PyObject *job = succeeded(PyMapping_GetItemString(globals, "job"));
  return {"NumPy", [job] { Py_DECREF(succeeded(PyObject_CallNoArgs(job))); }};
}

}  // namespace bench::numpy
