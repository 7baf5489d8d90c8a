"""Following summaries as Python would, with values that may be unknown. Nothing is really run.

The interpreter is plain functions over one `Program`. Each module imports only those below it:

    statements    executes a block; start here, with `new_program`
    undecided     code that may or may not run
    expressions   evaluates an expression, and assigns to a target
    calls         checks a call's arguments, and chooses how to follow it
    blame         whose fault a refused call is, and how its callee is reached
    library       the parts of the standard library that are modelled
    versions      code that refuses some releases of another package
    instances     an instance's attributes; annotations and stubs
    attributes    `module.name` and `from module import name`
    lazy          modules that make their names on demand
    functions     enters a function's body
    names         the names that a module binds
    imports       finds and imports a module
    program       what has been imported so far
    binding, classes, operators, values, run

The lower ones get back to `statements` and `expressions` only through `Program`.
"""
