//! Jobs whose files are changed, lost or refused under them.
