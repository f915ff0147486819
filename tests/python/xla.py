"""Runs a plan's module on XLA. Importing this lets JAX compute in f64."""

import jax
import jax.extend
import numpy as np

jax.config.update("jax_enable_x64", True)


def on_xla(plan, **inputs):
    backend = jax.extend.backend.get_backend("cpu")
    executable = backend.compile_and_load(plan.stablehlo(), backend.local_devices()[:1])
    arguments = [jax.device_put(array) for array in plan.arguments(**inputs)]
    return [np.asarray(result) for result in executable.execute(arguments)]
