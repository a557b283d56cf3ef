"""Compile an ordinary Python function to an NRAM.

source       finds the function and its helpers in the text
translation  turns it into a `flow` of simple instructions, by way of statements, expressions, calls,
             iteration, operators and lists. Built-ins such as `sum` come from the prelude.
stepping     cuts the flow into the machine's steps, and gives each state its registers
scheduling   finds one order of gates that serves every step, and wires it
"""
