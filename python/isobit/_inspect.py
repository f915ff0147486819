"""Questions about this machine, the backends, and who would take a call."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass

from isobit import _abi
from isobit._abi.core import Names
from isobit._adapters import ADAPTERS, Adapter
from isobit._arrays import whole_numbers
from isobit._library import get_function, member, members, names_in


@dataclass(frozen=True)
class Device:
    """A GPU. A fact that its backend does not report is 0 or empty."""

    backend: str
    index: int
    name: str
    architecture: str
    memory_bytes: int
    working_set_bytes: int
    threads_per_group: int
    generation: int
    class_letter: str


def _device(position: int) -> Device:
    raw = _abi.core.Device()
    get_function("isobit_get_device")(position, raw)
    return Device(
        backend=members(Names.BACKEND)[raw.backend],
        index=raw.index,
        name=raw.name.decode(errors="replace"),
        architecture=raw.architecture.decode(errors="replace"),
        memory_bytes=raw.memory_bytes,
        working_set_bytes=raw.working_set_bytes,
        threads_per_group=raw.threads_per_group,
        generation=raw.generation,
        class_letter=raw.class_letter.decode(),
    )


@dataclass(frozen=True)
class Hardware:
    """This machine's CPU, caches and memory.

    `cores` and `memory_bytes` respect affinity and cgroup limits; a cache size of 0 is unknown.
    Only Linux tells the last four fields, which count online CPUs.
    """

    architecture: str
    cpu: str
    isas: tuple[str, ...]
    cores: int
    online_cores: int
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int
    memory_bytes: int
    byte_dot: bool
    system: str
    cpus_per_core: int = 0
    cpus_per_l2: int = 0
    cpus_per_l3: int = 0
    efficiency_cores: int = 0

    @property
    def devices(self) -> tuple[Device, ...]:
        """The GPUs. Asking opens their drivers, which a child forked afterwards cannot use."""
        return tuple(map(_device, range(get_function("isobit_device_count")())))


def hardware() -> Hardware:
    """This machine's CPU, caches and memory, probed once."""
    raw = _abi.core.Hardware()
    get_function("isobit_get_hardware")(raw)
    return Hardware(
        architecture=raw.architecture.decode(),
        cpu=raw.cpu.decode(errors="replace"),
        isas=names_in(Names.ISA, raw.isas),
        cores=raw.cores,
        online_cores=raw.online_cores,
        l1_bytes=raw.l1_bytes,
        l2_bytes=raw.l2_bytes,
        l3_bytes=raw.l3_bytes,
        memory_bytes=raw.memory_bytes,
        byte_dot=bool(raw.byte_dot),
        system=raw.system.decode(),
        cpus_per_core=raw.cpus_per_core,
        cpus_per_l2=raw.cpus_per_l2,
        cpus_per_l3=raw.cpus_per_l3,
        efficiency_cores=raw.efficiency_cores,
    )


@dataclass(frozen=True)
class Path:
    """One kernel of a backend."""

    formula: str
    precisions: tuple[str, ...]
    isa: str
    fidelity: str
    evidence: str


@dataclass(frozen=True)
class Backend:
    """A backend's manifest, with its status on this thread. `gates` lists those that failed."""

    name: str
    summary: str
    dispatch: str
    compiled: bool
    gates: tuple[str, ...]
    detail: str
    claim: str
    needs: str
    verification: str
    fallback: str | None
    paths: tuple[Path, ...]

    @property
    def status(self) -> str:
        """The failed gates, joined by commas, or "ready"."""
        return ", ".join(self.gates) or "ready"

    def coverage(self, formula: str) -> str | None:
        """The best fidelity at which it implements the formula, or `None`."""
        raw = _abi.core.Coverage()
        get_function("isobit_backend_coverage")(
            member(Names.BACKEND, self.name), member(Names.FORMULA, formula), raw
        )
        return members(Names.FIDELITY).get(raw.fidelity)

    def serves(self, formula: str, precision: str) -> bool:
        """Whether it implements the formula in this precision, such as "f32"."""
        return bool(
            get_function("isobit_backend_serves")(
                member(Names.BACKEND, self.name),
                member(Names.FORMULA, formula),
                member(Names.PRECISION, precision),
            )
        )


def _paths(backend: int) -> tuple[Path, ...]:
    paths = []
    for index in range(get_function("isobit_path_count")()):
        raw = _abi.core.Path()
        get_function("isobit_get_path")(index, raw)
        if raw.backend == backend:
            paths.append(
                Path(
                    formula=members(Names.FORMULA)[raw.formula],
                    precisions=names_in(Names.PRECISION, raw.precisions),
                    isa=members(Names.ISA)[raw.isa],
                    fidelity=members(Names.FIDELITY)[raw.fidelity],
                    evidence=members(Names.EVIDENCE)[raw.evidence],
                )
            )
    return tuple(paths)


def _backend(backend: int, name: str) -> Backend:
    manifest, readiness = _abi.core.Manifest(), _abi.core.Readiness()
    get_function("isobit_backend_manifest")(backend, manifest)
    get_function("isobit_backend_status")(backend, readiness)
    return Backend(
        name=name,
        summary=manifest.summary.decode(),
        dispatch=members(Names.DISPATCH)[manifest.dispatch],
        compiled=bool(manifest.compiled),
        gates=names_in(Names.GATE, readiness.gates),
        detail=readiness.detail.decode(errors="replace"),
        claim=manifest.claim.decode(),
        needs=manifest.needs.decode(),
        verification=manifest.verification.decode(),
        fallback=manifest.fallback and manifest.fallback.decode(),
        paths=_paths(backend),
    )


class AdapterRow(Backend):
    """A row that the library does not know: its paths are all that it covers."""

    def coverage(self, formula: str) -> str | None:
        return next((path.fidelity for path in self._paths_of(formula)), None)

    def serves(self, formula: str, precision: str) -> bool:
        name = members(Names.PRECISION)[member(Names.PRECISION, precision)]
        return any(name in path.precisions for path in self._paths_of(formula))

    def _paths_of(self, formula: str) -> list[Path]:
        name = members(Names.FORMULA)[member(Names.FORMULA, formula)]
        return [path for path in self.paths if path.formula == name]


def _adapter_row(adapter: Adapter) -> Backend:
    failed = adapter.failed_gates()
    return AdapterRow(
        name=adapter.name,
        summary=adapter.summary,
        dispatch="adapter",
        compiled=True,
        gates=tuple(failed),
        detail="; ".join(failed.values()),
        claim=adapter.claim,
        needs=adapter.needs,
        verification=f"pytest tests/python/test_{adapter.name}*.py",
        fallback=adapter.fallback,
        paths=tuple(
            Path(formula, precisions, "auto", fidelity, evidence)
            for formula, precisions, fidelity, evidence in adapter.kernels
        ),
    )


def backends() -> dict[str, Backend]:
    """Every backend by name, compiled in or not, and then the adapters, whose `dispatch` is
    "adapter". Runs each backend's set-up, once, and imports no framework."""
    named = members(Names.BACKEND).items()
    native = {name: _backend(backend, name) for backend, name in named if name != "auto"}
    return native | {name: _adapter_row(adapter) for name, adapter in ADAPTERS.items()}


@dataclass(frozen=True)
class Offer:
    """One backend's answer: `verdict` is "takes", "declines" or "not reached"."""

    backend: str
    verdict: str
    isa: str | None
    fidelity: str | None
    reason: str


@dataclass(frozen=True)
class Explanation:
    """Each backend's answer to a call, in the order in which they are asked. Print it for a
    table."""

    formula: str
    precision: str
    shape: tuple[int, ...]
    offers: tuple[Offer, ...]

    @property
    def backend(self) -> str | None:
        """The backend that takes the call; `None` if a named backend cannot."""
        return next((offer.backend for offer in self.offers if offer.verdict == "takes"), None)

    def __str__(self) -> str:
        lines = [f"{self.formula} {self.precision} {'x'.join(map(str, self.shape))}"]
        for offer in self.offers:
            kernel = f" ({offer.isa}, {offer.fidelity})" if offer.isa else ""
            lines.append(f"  {offer.backend:<10} {offer.verdict:<12} {offer.reason}{kernel}")
        return "\n".join(lines)


def explain(formula: str, precision: str, shape: Sequence[int]) -> Explanation:
    """Which backend would take a call from this thread, and why each other one would not."""
    formula_id, precision_id = member(Names.FORMULA, formula), member(Names.PRECISION, precision)
    sizes = whole_numbers(shape, "a size")
    raw_sizes = (ctypes.c_int64 * len(sizes))(*sizes)
    offers: list[Offer] = []
    while get_function("isobit_chain")(formula_id, len(offers)):
        raw = _abi.core.Offer()
        get_function("isobit_explain")(
            formula_id, precision_id, raw_sizes, len(sizes), len(offers), raw
        )
        offers.append(
            Offer(
                backend=members(Names.BACKEND)[raw.backend],
                verdict=members(Names.VERDICT)[raw.verdict],
                isa=members(Names.ISA).get(raw.isa),
                fidelity=members(Names.FIDELITY).get(raw.fidelity),
                reason=raw.reason.decode(errors="replace"),
            )
        )
    return Explanation(formula.lower(), precision.lower(), sizes, tuple(offers))
