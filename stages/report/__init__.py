"""ParaView states, pictures, figures and the HTML report."""
