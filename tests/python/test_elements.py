"""Vectors, matrices and structs on the CPU."""

from records_support import RecordChecks
from structs_support import StructChecks
from vectors_support import VectorChecks


class TestVectors(VectorChecks):
    pass


class TestStructs(StructChecks):
    pass


class TestRecords(RecordChecks):
    pass
