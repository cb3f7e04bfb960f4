// RUN: memref-opt "%s" | FileCheck "%s"

// CHECK: gpu.wait async
// CHECK: gpu.wait [
func.func @no_device_memory() {
  %0 = gpu.wait async
  gpu.wait [%0]
  return
}
