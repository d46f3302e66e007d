"""What Pallas has renamed, moved or dropped, and in which release of JAX.

Modules go by their usual aliases. `benchmarks/api_history.py` checks the rows against the wheels.
"""

from typing import NamedTuple

NEVER = "999"


class Name(NamedTuple):
    old: str  # With `()` if the call as a whole is replaced.
    removed: str
    new: str = ""  # Empty if nothing replaces it one for one.
    since: str = "0"  # The first release that has the new name.
    deprecated: str = NEVER
    advice: str = ""


class Keyword(NamedTuple):
    function: str
    old: str
    removed: str
    new: str = ""
    since: str = "0"
    advice: str = ""


_INTERNAL = "It was internal to Pallas, and has no replacement."
_CHECKS = "Use pl.debug_check, under pl.enable_debug_checks."
_ELEMENT = "Give the BlockSpec a pl.Element(size) for each dimension."
_TRANSFORMS = "Declare the transforms on the buffer, or let Warpgroup semantics infer them."
_SEMAPHORES = ("semaphore", "semaphore_read", "semaphore_signal", "semaphore_wait")
_GPU_OPS = ("attention", "decode_attention", "paged_attention", "softmax", "layer_norm", "rms_norm")

# fmt: off
NAMES = (
    Name("pl.debug_checks_enabled()", "0.11.2", "pl.enable_debug_checks.value", "0.6.2", "0.10.2"),
    Name("pl.runtime_assert_enabled()", "0.6.2", "pl.enable_debug_checks.value", "0.6.2"),
    Name("pl.max_contiguous", "0.9.0", "pltriton.max_contiguous", "0.8.1"),
    Name("pl.reciprocal", NEVER, "pltpu.reciprocal", "0.11.2", deprecated="0.11.2"),
    Name("pl.gpu", "0.6.1", "pltriton", "0.4.35"),
    Name("pltpu.ANY", "0.10.0", "pl.ANY", "0.4.34"),
    Name("pltpu.CostEstimate", "0.4.36", "pl.CostEstimate", "0.4.33"),
    Name("pltpu.DeviceIdType", "0.11.0", "pl.DeviceIdType", "0.6.0", deprecated="0.10.0"),
    Name("pltpu.HOST", "0.11.2", "pl.HOST", "0.7.0", deprecated="0.10.2"),
    Name("pltpu.KernelType", "0.10.2", "pltpu.CoreType", "0.9.1"),
    Name("pltpu.MemorySpace.ANY", "0.10.0", "pl.ANY", "0.4.34"),
    Name("pltpu.MemorySpace.HOST", "0.10.2", "pl.HOST", "0.7.0"),
    Name("pltpu.TPUCompilerParams", "0.7.2", "pltpu.CompilerParams", "0.6.2"),
    Name("pltpu.TPUMemorySpace", "0.7.2", "pltpu.MemorySpace", "0.6.2"),
    Name("pltpu.TPUMemorySpace.ANY", "0.7.2", "pl.ANY", "0.4.34"),
    Name("pltpu.delay", "0.10.0", "pl.delay", "0.8.1"),
    Name("pltpu.run_scoped", "0.4.36", "pl.run_scoped", "0.4.31"),
    Name("pltpu.runtime_assert_enabled()", "0.6.2", "pl.enable_debug_checks.value", "0.6.2"),
    *(Name(f"pltpu.{name}", "0.11.0", f"pl.{name}", "0.6.0", "0.10.0") for name in _SEMAPHORES),
    Name("pltriton.TritonCompilerParams", "0.7.2", "pltriton.CompilerParams", "0.6.2"),
    Name("plgpu.GPUBlockSpec", "0.6.1", "plgpu.BlockSpec", "0.6.1"),
    Name("plgpu.GPUCompilerParams", "0.6.1", "plgpu.CompilerParams", "0.6.1"),
    Name("plgpu.GPUMemorySpace", "0.6.1", "plgpu.MemorySpace", "0.6.1"),
    Name("plgpu.GPUMesh", "0.6.1", "plgpu.Mesh", "0.6.1"),
    Name("plgpu.GPUShapeDtypeStruct", "0.6.2", "plgpu.ShapeDtypeStruct", "0.6.2"),
    Name("plgpu.Layout.TMA_GATHER_INDICES", "0.10.2", "plgpu.Layout.TMA_INDICES", "0.10.2"),
    Name("plgpu.MemoryRefTransform", "0.9.1", "plgpu.Transform", "0.9.1"),
    Name("plgpu.ThreadSemantics", "0.6.0", "plgpu.LoweringSemantics", "0.6.0"),
    Name("plsc.kernel", "0.8.1", "pl.kernel", "0.8.1"),
    Name("plsc.masked_cumsum", "0.8.2", "plsc.cumsum", "0.8.2"),

    Name("pl.DeviceIdType", NEVER, deprecated="0.12.0", advice=(
        "Drop device_id_type=MESH, which is the default. LOGICAL ids must be converted first.")),
    Name("pl.GridSpec", NEVER, deprecated="0.12.1", advice="Pass its fields to pallas_call."),
    Name("pl.core_map", NEVER, deprecated="0.11.1", advice="Restructure the launch as pl.kernel."),
    Name("pl.pallas_call_p", NEVER, deprecated="0.12.1", advice=_INTERNAL),
    Name("pl.IndexingMode", "0.6.1", advice=_ELEMENT),
    Name("pl.Unblocked", "0.6.1", advice=_ELEMENT),
    Name("pl.unblocked", "0.6.1", advice=_ELEMENT),
    Name("pl.enable_runtime_assert", "0.6.2", advice=_CHECKS),
    Name("pltpu.BufferedRefBase", NEVER, deprecated="0.12.0", advice=_INTERNAL),
    Name("pltpu.CoreMemorySpace", "0.10.1", advice=_INTERNAL),
    Name("pltpu.core", "0.12.1", advice=_INTERNAL),
    Name("pltpu.create_tensorcore_mesh", "0.12.1", deprecated="0.11.0", advice=(
        "Use pltpu.TensorCoreMesh(axis_name=..., num_cores=...), which takes no devices.")),
    Name("pltpu.device_id", "0.6.0", advice="Use lax.axis_index on the axes of your mesh."),
    Name("pltpu.enable_runtime_assert", "0.6.2", advice=_CHECKS),
    Name("pltpu.get_memory_space", "0.7.0", advice=_INTERNAL),
    Name("pltpu.get_pipeline_schedule", "0.10.0", advice=_INTERNAL),
    Name("pltpu.make_pipeline_allocations", "0.10.0", advice=_INTERNAL),
    Name("pltpu.verification", "0.8.1", advice=_INTERNAL),
    Name("plgpu.TransposeTransform", "0.10.1", advice="Use ref.transpose(...) in the kernel."),
    Name("plgpu.transform_ref", "0.11.2", advice=_TRANSFORMS),
    Name("plgpu.unswizzle_ref", "0.10.2", advice=_TRANSFORMS),
    Name("plgpu.untile_ref", "0.10.2", advice=_TRANSFORMS),
    Name("plsc.BlockSpec", "0.10.1", advice="Use pl.BlockSpec, which has no indexed_by."),
    Name("plsc.MemoryRef", "0.10.1", advice="Use pl.MemoryRef, or pltpu.VMEM(...) and the like."),
    *(Name(f"pl.ops.gpu.{name}", "0.12.1", advice="It moved to Tokamax, with another API.")
      for name in _GPU_OPS),
)

KEYWORDS = (
    Keyword("pl.pallas_call", "f", "0.4.32", "kernel", "0.4.33"),
    Keyword("pl.semaphore_wait", "dec", "0.7.2", "value", "0.7.2"),
    Keyword("pltpu.semaphore_wait", "dec", "0.7.2", "value", "0.7.2"),
    Keyword("plgpu.Barrier", "for_tensor_core", "0.7.0", "orders_tensor_core", "0.7.0"),
    Keyword("plgpu.CompilerParams", "num_stages", "0.4.34", "max_concurrent_steps", "0.4.34"),
    Keyword("plgpu.CompilerParams", "thread_semantics", "0.6.0", "lowering_semantics", "0.6.0"),
    Keyword("plgpu.emit_pipeline_warp_specialized", "manual_ready_barriers", "0.11.1",
            "manual_produced_barriers", "0.11.1"),

    Keyword("pl.BlockSpec", "indexing_mode", "0.7.1", advice=_ELEMENT),
    Keyword("pltpu.CompilerParams", "device_type", "0.6.1",
            advice="Launch with pl.kernel, on a SparseCore mesh."),
    Keyword("pltpu.CompilerParams", "kernel_type", "0.10.1",
            advice="Launch with pl.kernel, on a SparseCore mesh."),
    Keyword("pltpu.emit_pipeline", "should_accumulate_out", "0.10.0",
            advice="Accumulate in the body. Just dropping it would change results."),
    Keyword("pltpu.emit_pipeline", "use_sreg_for_state", "0.7.1", advice=_INTERNAL),
    Keyword("pltriton.CompilerParams", "serialized_metadata", "0.7.0", advice=_INTERNAL),
    Keyword("plgpu.CompilerParams", "delay_release", "0.7.2", advice="Put it on plgpu.BlockSpec."),
    Keyword("plgpu.emit_pipeline", "delay_release", "0.7.2", advice="Put it on plgpu.BlockSpec."),
    Keyword("plgpu.Mesh", "axis_names", "0.6.0",
            advice="Split it into grid_names, cluster_names and thread_name."),
    Keyword("plgpu.copy_gmem_to_smem", "partitioned_axis", "0.9.2",
            advice="Use leader_tracked, which takes another kind of value."),
    Keyword("plgpu.emit_pipeline_warp_specialized", "carry_coroutine", "0.6.1",
            advice="Use compute_context, which is called differently."),
)

# Those that `removed-api` rewrites, because they need more than another name.
REWRITTEN = (
    Name("pl.load", "0.9.0"),
    Name("pl.store", "0.9.0"),
    Name("pl.swap", "0.9.0"),
    Name("pl.dot", "0.11.2", deprecated="0.10.2"),
    Name("pltpu.repeat", "0.10.2"),
    Name("plgpu.transpose_ref", "0.12.1", deprecated="0.11.2"),
    *(Name(f"pl.atomic_{name}", "0.9.0", f"pltriton.atomic_{name}", "0.7.1")
      for name in ("add", "and", "cas", "max", "min", "or", "xchg", "xor")),
)
# fmt: on
