// Colours one pixel of an agent: a grid's cell with hard edges, a raster's cell as it lies on the ground, or an icon.

in vec4 v_color;
in vec3 v_square;
in vec2 v_facing;
#ifdef PATCH
in vec4 v_toCell;
#endif

uniform sampler2D u_icon;

void main() {
  vec2 offset = gl_FragCoord.xy - v_square.xy;
#ifdef CELL
  // Large cells keep a hairline between them.
  float reach = max(v_square.z, 1.0) / 2.0 + 0.01;
  bool inside = all(lessThan(offset, vec2(reach - step(9.0, v_square.z)))) && all(greaterThan(offset, vec2(-reach)));
  out_FragColor = v_color * float(inside);
#elif defined(PATCH)
  out_FragColor = v_color * float(all(lessThanEqual(abs(mat2(v_toCell) * offset), vec2(0.5))));
#else
#ifdef FLIPS
  vec2 turned = vec2(v_facing.x < 0.0 ? -offset.x : offset.x, offset.y);
#else
  vec2 turned = vec2(dot(offset, v_facing), dot(offset, vec2(-v_facing.y, v_facing.x)));
#endif
  vec4 icon = texture(u_icon, turned / v_square.z + 0.5, -0.5) * v_color;
  // A marker of a few pixels has no room for an outline.
  vec4 speck = v_color * clamp(v_square.z * 0.375 + 0.5 - length(offset), 0.0, 1.0);
  out_FragColor = v_square.z < 6.0 ? speck : icon;
#endif
}
