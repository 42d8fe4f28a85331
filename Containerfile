FROM docker.io/library/rust:1-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libclang-dev pkg-config \
    libavcodec-dev libavfilter-dev libavformat-dev libswresample-dev libswscale-dev libavif-dev libheif-dev libtiff-dev
COPY . /src
RUN cargo install --locked --features cluster --path /src --root /usr/local

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    libavfilter8 libavformat59 libavif15 libheif1 libtiff6 libvulkan1 mesa-vulkan-drivers libegl1 libxext6 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /usr/local/bin/upframe /usr/local/bin/
ENV NVIDIA_DRIVER_CAPABILITIES=graphics,utility,video,compute
EXPOSE 8470
ENTRYPOINT ["upframe"]
