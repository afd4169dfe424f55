// Spheres on a tiled floor at dusk.
#pragma once

#include <cstdint>

namespace pathtracer {

enum Material : uint32_t { kSky, kLamp, kPlastic, kMetal, kGlass, kMaterialCount };

struct Sphere {
  Material material;
  float x, z, radius;
  // For a lamp, the light that it gives off.
  float red, green, blue;
  float roughness = 0;
  // Of its lowest point.
  float height = 0;
};

inline constexpr Sphere kSpheres[] = {
    {kLamp, 4.5F, 6.0F, 1.2F, 15.0F, 12.5F, 10.0F, 0, 5.0F},
    {kLamp, -1.15F, 2.3F, 0.17F, 20.0F, 8.0F, 1.8F},
    {kLamp, 1.35F, 1.9F, 0.15F, 2.0F, 12.0F, 20.0F},
    {kLamp, 1.25F, -2.4F, 0.22F, 16.0F, 2.5F, 7.0F},
    {kGlass, 0.0F, 0.6F, 1.0F, 0.98F, 0.99F, 1.0F},
    {kGlass, 2.25F, 2.7F, 0.36F, 0.55F, 0.95F, 0.75F},
    {kGlass, -0.45F, 3.3F, 0.2F, 1.0F, 0.75F, 0.4F},
    {kMetal, -2.3F, -0.4F, 1.0F, 1.0F, 0.72F, 0.3F, 0.04F},
    {kMetal, 0.65F, 3.0F, 0.26F, 0.92F, 0.93F, 0.95F},
    {kMetal, 5.2F, -5.0F, 0.7F, 0.95F, 0.6F, 0.5F, 0.06F},
    {kPlastic, 2.35F, -0.4F, 1.0F, 0.75F, 0.05F, 0.04F},
    {kPlastic, -2.05F, 2.4F, 0.38F, 0.04F, 0.25F, 0.7F},
    {kPlastic, -5.4F, -4.5F, 0.6F, 0.8F, 0.78F, 0.72F},
    {kPlastic, 3.3F, 1.2F, 0.28F, 0.9F, 0.6F, 0.05F},
};

}  // namespace pathtracer
