"""SymTime behind the interfaces of other libraries."""
