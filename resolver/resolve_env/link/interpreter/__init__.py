"""Following summaries as Python would, with values that may be unknown. Nothing is really run.

The interpreter is plain functions over one `Program`. Each module imports only those below it:

    statements    executes a block; start here, with `new_program`
    undecided     code that may or may not run
    expressions   evaluates an expression, and assigns to a target
    calls         checks a call's keywords, and chooses how to follow it
    library       the parts of the standard library that are modelled
    attributes    `module.name` and `from module import name`
    lazy          modules that make their names on demand
    functions     enters a function's body
    names         the names that a module binds
    imports       finds and imports a module
    program       what has been imported so far
    classes, operators, values, run

The lower ones get back to `statements` through `Program.execute`, and in no other way.
"""
