"""The default method: a blend of kernel machines and trees."""

from tercel.models.auto.fitting import fit_auto

__all__ = ["fit_auto"]
