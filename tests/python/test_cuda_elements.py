"""Vectors, matrices and structs on CUDA."""

from cuda_support import GPU
from records_support import RecordChecks
from structs_support import StructChecks
from vectors_support import VectorChecks


class TestVectors(VectorChecks):
    device = GPU


class TestStructs(StructChecks):
    device = GPU


class TestRecords(RecordChecks):
    device = GPU
