"""What `attn lab` adds to JupyterLab: terminals that suit the workshop, and colours for CUDA C++."""
