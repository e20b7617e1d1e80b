package filesystem

// BacklogUnit tells the metrics what the Backlog of a file counts.
func (*source) BacklogUnit() string { return "bytes" }
