"""The UNIMAL design space. It needs no MuJoCo."""
