"""The forward pass with storage, and the backward pass."""

import copy
import ctypes
from collections.abc import Iterable
from typing import Any, NoReturn, Self

from isobit._abi.wave import WaveKeeping, WaveNeeds, WaveProblem
from isobit._executor import Executor, check_executor, task_settings
from isobit._library import get_function, release_with
from isobit._places import place_of
from isobit._settings import long_call, using
from isobit._types import ArrayLike, HostArray, Placed
from isobit.wave._parameters import By, Gradient, add_to, new_gradient, parts_of, requested
from isobit.wave._problem import Problem, problem_of
from isobit.wave._shots import by_shot, sum_over_shots
from isobit.wave._storage import Folder, Needs, estimate, keeping_of, needs_of
from isobit.wave._structs import dense


class Recording:
    """Owns an `isobit_wave_linearization`, and with it any temporary file."""

    def __init__(self, problem: WaveProblem, keeping: WaveKeeping, traces: int | None) -> None:
        self.handle, needs = ctypes.c_void_p(), WaveNeeds()
        release_with(self, "isobit_wave_linearization_free", self.handle)
        try:
            long_call("isobit_wave_linearize", problem, keeping, traces, needs, self.handle)
        except BaseException:  # Ctrl-C may come after the call, and a traceback may live long
            get_function("isobit_wave_linearization_free")(self.handle)
            self.handle.value = None
            raise
        self.needs = needs_of(needs)
        self.problem = problem  # for its sizes: its arrays may be gone

    def __reduce__(self) -> NoReturn:
        raise TypeError("a linearization cannot be copied or pickled: send its problem")


class Linearization:
    """A run with what its derivatives need. Later changes to the input arrays do not reach it.

    `traces` are those of `simulate`. `pml` and `substeps` are what the derivatives hold fixed, and
    `needs` says which storage was taken. The storage goes when the object is dropped or closed.

    With an `executor` no field is kept. Each task of `vjp` records its one shot anew, and `needs`
    is that of such a task.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        storage: str = "auto",
        budget: float | None = None,
        bf16: bool = False,
        folder: Folder = None,
        on_host: bool = False,
        executor: Executor | None = None,
        by: By = (),
    ) -> None:
        self.by = requested(by)
        keeping = keeping_of(storage, budget, bf16, folder, on_host, self.by)
        check_executor(executor, problem._arrays)
        self.problem = copy.deepcopy(problem)
        self.pml, self.substeps = problem.pml, problem.substeps
        self._executor, self._closed = executor, False
        self._keeping: dict[str, Any] = {"storage": storage, "budget": budget, "bf16": bf16}
        self._keeping |= {"folder": folder, "on_host": on_host, "by": self.by}
        self._recording: Recording | None = None
        self.traces: Placed
        if executor is None:
            with place_of(problem._arrays) as place:
                self.traces, traces_at = place.result(problem.traces_shape, problem.dtype)
                self._recording = Recording(problem.struct(place), keeping, traces_at)
            self.needs = self._recording.needs
        else:
            self.needs = _needs_of_a_task(self.problem, keeping)
            self.traces = self.problem.run(executor=executor).traces

    def vjp(self, weights: ArrayLike) -> Gradient:
        """The gradient of `sum(weights * traces)`. For least squares, pass the residual."""
        problem, recording = self.problem, self._recording  # which then outlasts another's `close`
        if self._closed:
            raise ValueError("the linearization is closed")
        weights = dense(weights, "weights", problem.traces_shape, problem.dtype)
        shapes = problem._gradient_shapes(self.by)
        check_executor(self._executor, {"weights": weights})
        if recording is None:
            own = by_shot(weights=weights)
            return sum_over_shots(
                problem, self._executor, _shot_gradient, self._keeping, own, shapes, problem.dtype
            )
        with place_of(problem._arrays | {"weights": weights}) as place:
            gradient, gradient_at = new_gradient(place, shapes, problem.dtype)
            long_call(
                "isobit_wave_vjp", recording.handle, place.address(weights, "weights"), gradient_at
            )
        return gradient

    def jvp(
        self,
        *,
        eps_r: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
        currents: ArrayLike | None = None,
        mu_r: ArrayLike | None = None,
        debye: Iterable[ArrayLike] | None = None,
    ) -> Placed:
        """The traces' derivative along these changes. `debye` has one for each pole's strength."""
        return self.problem.jvp(
            eps_r=eps_r,
            sigma=sigma,
            currents=currents,
            mu_r=mu_r,
            debye=debye,
            executor=self._executor,
        )

    def gauss_newton(self, **changes: Any) -> Gradient:
        """`vjp(jvp(changes))`: the Hessian's product for half the squared misfit, but for the term
        that grows with the residual."""
        return self.vjp(self.jvp(**changes))

    def hessian(self, residual: ArrayLike, **changes: Any) -> Gradient:
        """The full Hessian of half the squared misfit, times the changes. `residual` is `traces`
        minus the observed ones."""
        product = self.problem.hvp(residual, **changes, by=self.by, executor=self._executor)
        for name, part in parts_of(self.gauss_newton(**changes)).items():
            add_to(getattr(product, name), part)
        return product

    def close(self) -> None:
        """Frees the stored field, in memory or on disk. The end of a `with` block does so too."""
        self._closed = True
        self._recording = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _needs_of_a_task(problem: Problem, keeping: WaveKeeping) -> Needs:
    """A budget that no worker could meet is refused now, and not after the forward pass."""
    one_shot = problem.struct()
    one_shot.shots = 1
    with using(**task_settings()):
        needs = estimate(one_shot, keeping)
    if keeping.budget_bytes and not needs.fits:
        raise MemoryError(
            f"a shot's gradient needs at least {needs.gradient_bytes} bytes of memory, which is "
            "over the budget: raise it, or change the storage"
        )
    return needs


def _shot_gradient(problem: Problem, weights: HostArray, **keeping: Any) -> Gradient:
    with Linearization(problem, **keeping) as linearization:
        return linearization.vjp(weights)


def linearize(
    eps_r: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    storage: str = "auto",
    budget: float | None = None,
    bf16: bool = False,
    folder: Folder = None,
    on_host: bool = False,
    executor: Executor | None = None,
    by: By = (),
    **arguments: Any,
) -> Linearization:
    """Runs a `Problem` with these arguments, and keeps its field for gradients.

    - `storage`: "memory", "checkpoints" or "disk", which all give the same bits; "auto" takes the
      first that fits `budget` bytes. With no budget, it stays within half the machine's memory, and
      prefers checkpoints to more than 256 MiB.
    - `bf16`: round the kept field to bfloat16, which changes the gradient by about 1e-3.
    - `folder`: for the disk; by default TMPDIR.
    - `on_host`: a GPU keeps the field on the host, as it does anyway when it has no room.
    - `executor`: a Dask client or a `concurrent.futures.Executor`, for the shots of this pass and
      of `vjp` and `jvp`. The bits are the same. The five above then hold for each shot's task.
    - `by`: "mu_r", "debye" or both, for those gradients too. For "mu_r", H is kept as well as E.
    """
    problem = problem_of(eps_r, sigma, arguments)
    return Linearization(
        problem,
        storage=storage,
        budget=budget,
        bf16=bf16,
        folder=folder,
        on_host=on_host,
        executor=executor,
        by=by,
    )
