package cli

// RootCommand lets the manual's tests list the commands and their flags.
var RootCommand = rootCommand
