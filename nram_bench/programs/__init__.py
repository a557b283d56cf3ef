"""Programs and models, both ways.

    compile/    ordinary code or the step language, to a model
    decompile/  a model, to the step language
    export/     a model, to plain Python
    render/     programs and traces, as text and as pictures

`graph` is the form of one step that compiling and decompiling share. `explanation` joins the parts for
`explain`, after a `trial` on the task and a check of the source's `agreement` with the weights.
`execution`, `calling` and `trace` run a model on a user's own input.
"""
