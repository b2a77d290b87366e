package engine

// closeInherited has nothing to do: on Windows, Go passes on only the handles that it is asked to.
func closeInherited() {}
