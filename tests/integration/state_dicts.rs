//! State dicts as people save them.
