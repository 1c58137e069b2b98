# An autoscaling cluster on AWS, for `ray up cluster.yaml` from the repository's root.
# Fill in the values that say REPLACE first: docs/cluster.md explains them.

cluster_name: embodied
auth_mode: token # `ray up` copies your ~/.ray/auth_token to every node
max_workers: 22
upscaling_speed: 4.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head

available_node_types:
  # It runs only drivers, so a job outlives any worker.
  head:
    resources: {CPU: 0}
    node_config:
      <<: &every_node
        ImageId: ami-REPLACE # Ubuntu 22.04 or later, with NVIDIA's driver
        # Your own group, because the one that Ray would make opens SSH to the world.
        SecurityGroupIds: [sg-REPLACE]
        # The role gives access to S3, so no AWS key is stored anywhere.
        IamInstanceProfile: {Name: REPLACE-embodied-worker}
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
      InstanceType: m7i.2xlarge
      IamInstanceProfile: {Name: REPLACE-embodied-head}

  # A reclaimed node costs only the shards that it had in hand.
  cpu:
    min_workers: 0
    max_workers: 20
    resources: {CPU: 16}
    node_config:
      <<: *every_node
      InstanceType: c7i.4xlarge
      InstanceMarketOptions: {MarketType: spot}

  gpu:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 4, GPU: 1}
    node_config:
      <<: *every_node
      InstanceType: g6.xlarge

# Nodes get only the list of dependencies. The code, the model and the parser come with each job.
file_mounts:
  ~/embodied/pyproject.toml: pyproject.toml
  # For `label llm`: a file with the line `export OPENAI_API_KEY=...`, kept outside the repository.
  # ~/.embodied.env: ~/.embodied.env

cluster_synced_files: []

setup_commands:
  - test -x ~/.local/bin/uv || curl -LsSf https://astral.sh/uv/install.sh | sh
  - test -d ~/venv || ~/.local/bin/uv venv --python 3.11 ~/venv
  - >-
    ~/.local/bin/uv pip install --python ~/venv -r ~/embodied/pyproject.toml
    --extra label --extra train --extra s3 boto3
  - grep -q venv/bin/activate ~/.bashrc || echo 'source ~/venv/bin/activate' >> ~/.bashrc

# Jobs inherit the environment of `ray start`. Keys go there, as anyone with the token can read job metadata.
head_start_ray_commands:
  - ray stop
  - >-
    test ! -f ~/.embodied.env || source ~/.embodied.env; ulimit -n 65536;
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - >-
    test ! -f ~/.embodied.env || source ~/.embodied.env; ulimit -n 65536;
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
