from ray_jobs.cli import main

main(prog_name="embodied")
