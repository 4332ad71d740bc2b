package kernel

func assemblyPaths() []path { return nil }
