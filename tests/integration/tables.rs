//! Tables as people save them, to train on and to predict at.
